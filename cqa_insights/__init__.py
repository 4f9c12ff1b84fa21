"""Answer forecasts, answer ranking and a review queue for Django Q&A forums."""
