"""The read API behind the template tags, the dashboard and the REST API."""

from cqa_insights.insights.reader import InsightReader
from cqa_insights.insights.summaries import AnswerSummary, PostSummary, QuestionSummary

__all__ = ["AnswerSummary", "InsightReader", "PostSummary", "QuestionSummary"]
