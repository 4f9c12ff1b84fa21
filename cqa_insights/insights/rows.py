"""Insight rows as named tuples, before the visibility check. They include risk."""

from typing import Any, Protocol

from django.db.models import BooleanField, ExpressionWrapper, F, Q, QuerySet, TextField
from django.db.models.functions import Cast

from cqa_insights.insights import eligibility
from cqa_insights.models import AnswerInsight, QuestionInsight
from cqa_insights.utils.locks import read_with_lock_timeout


class InsightRow(Protocol):
    """The columns that every row of the querysets below has."""

    pk: str
    thread_id: str
    risk: float
    pending_removal: bool


def fetch_rows[Row](queryset: QuerySet[Any, Row]) -> list[Row]:
    """Evaluate `queryset` under the lock timeout."""
    with read_with_lock_timeout(queryset.model):
        return list(queryset.all())


def _select_columns(model: Any, *fields: str, **expressions: Any) -> QuerySet[Any, Any]:
    queryset: QuerySet[Any] = model.objects.annotate(**expressions)
    return queryset.values_list("pk", "thread_id", "risk", *fields, *expressions, named=True)


# Built once, because resolving their subqueries takes longer than running them.
QUESTION_ROWS = _select_columns(
    QuestionInsight,
    *("asked_at", "popularity", "trending", "need"),
    title=F("post__title"),
    deleted=F("post__deleted"),
    had_answers=ExpressionWrapper(Q(answers__gt=0), BooleanField()),
    pending_removal=eligibility.QUESTION_PENDING_REMOVAL,
    closed=ExpressionWrapper(eligibility.CLOSED, BooleanField()),
    curve_json=Cast("curve", TextField()),  # decoded only if a page uses the forecast
)
ANSWER_ROWS = _select_columns(
    AnswerInsight,
    *("answered_at", "quality", "influence", "overlooked"),
    pending_removal=eligibility.ANSWER_PENDING_REMOVAL,
    sort_key=eligibility.ANSWER_SORT_KEY,
)
