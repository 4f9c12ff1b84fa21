"""This app's models. None has a foreign key to the forum's tables."""

from cqa_insights.models.advice import Draft
from cqa_insights.models.changes import ChangeRecord
from cqa_insights.models.features import StoredFact, Vector
from cqa_insights.models.insights import AnswerInsight, FirstScore, QuestionInsight
from cqa_insights.models.ledger import (
    ErasedPost,
    Erasure,
    LedgerEvent,
    LedgerPost,
    LedgerThread,
    ThreadTopic,
)
from cqa_insights.models.operations import Checkpoint, Lease, ModelVersion, TrainingRun
from cqa_insights.models.review import AuditEntry, Decision, ReviewItem, ReviewPolicy, Subscription

__all__ = [
    "AnswerInsight",
    "AuditEntry",
    "ChangeRecord",
    "Checkpoint",
    "Decision",
    "Draft",
    "ErasedPost",
    "Erasure",
    "FirstScore",
    "Lease",
    "LedgerEvent",
    "LedgerPost",
    "LedgerThread",
    "ModelVersion",
    "QuestionInsight",
    "ReviewItem",
    "ReviewPolicy",
    "StoredFact",
    "Subscription",
    "ThreadTopic",
    "TrainingRun",
    "Vector",
]
