"""A small Q&A site that demonstrates cqa_insights. It is not part of the package."""
