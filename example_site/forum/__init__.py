"""An ordinary Q&A forum. Its models do not depend on cqa_insights."""
