"""Insights in the forum's own querysets, so that it can sort and paginate in SQL.

These functions take no user, so they never expose risk and apply no visibility rule. The caller
filters the queryset to the rows that the visitor may see.
"""

from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import LessThan

from cqa_insights import keys
from cqa_insights.forums import get_forum
from cqa_insights.history.events import PostKind
from cqa_insights.insights import eligibility, listings
from cqa_insights.models import AnswerInsight, QuestionInsight

INSIGHT_MODELS: dict[PostKind, Any] = {
    PostKind.QUESTION: QuestionInsight,
    PostKind.ANSWER: AnswerInsight,
}
# What an eligible question needs in order to have a value in each column
CONDITIONS = {
    "popularity": Q(popularity__isnull=False),
    "trending": listings.IS_TRENDING,
    "need": listings.IS_UNANSWERED,
}
# Sort keys below any value of those columns
NO_VALUE, INELIGIBLE = -1e9, -2e9


class _Lookup(Subquery):
    """A scalar subquery that runs for each row, without triggering PostgreSQL's JIT compiler.

    The planner charges for every branch of the eligibility rule, though most rows skip them. From
    a few thousand rows it would then compile the query, which can take far longer than running
    it. Taking one row of 100 copies gives the same value at a fraction of the estimated cost.
    """

    def __init__(self, queryset: QuerySet[Any], value: Any) -> None:
        super().__init__(queryset.values(cqa_value=value)[:1])

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        template = "(SELECT v FROM (%(subquery)s) lookup(v), generate_series(1, 100) LIMIT 1)"
        return self.as_sql(compiler, connection, template=template)


def with_insights[QuerySetT: QuerySet[Any]](questions: QuerySetT) -> QuerySetT:
    """Annotate `cqa_popularity`, `cqa_trending` and `cqa_need`, each None where there is none."""
    insight = _build_insight_subquery(questions, PostKind.QUESTION)
    eligible = insight.filter(eligibility.ELIGIBLE_QUESTION)
    lookups = {
        f"cqa_{column}": _Lookup(eligible.filter(condition), F(column))
        for column, condition in CONDITIONS.items()
    }
    return questions.annotate(**lookups)


def by_popularity[QuerySetT: QuerySet[Any]](questions: QuerySetT) -> QuerySetT:
    return _sort_questions(questions, "popularity")


def by_trending[QuerySetT: QuerySet[Any]](questions: QuerySetT) -> QuerySetT:
    return _sort_questions(questions, "trending")


def by_need[QuerySetT: QuerySet[Any]](questions: QuerySetT) -> QuerySetT:
    """Sort promising questions that are unlikely to get an answer first."""
    return _sort_questions(questions, "need")


def by_rank[QuerySetT: QuerySet[Any]](answers: QuerySetT) -> QuerySetT:
    """Sort one thread's answers: accepted, scored by merit, unscored, then ineligible ones."""
    insight = _build_insight_subquery(answers, PostKind.ANSWER)
    rank = Coalesce(_Lookup(insight, eligibility.ANSWER_SORT_KEY), eligibility.UNSCORED_RANK)
    accepted = get_forum().accepted(answers.model._base_manager.filter(pk=OuterRef("pk")))
    is_first = Exists(accepted) & LessThan(rank, eligibility.INELIGIBLE_RANK)
    pending = Exists(insight.filter(eligibility.ANSWER_PENDING_REMOVAL))
    ordering = Case(When(is_first, then=eligibility.ACCEPTED_RANK), default=rank)
    return _prepend_ordering(answers.filter(~pending), ordering)


def _sort_questions[QuerySetT: QuerySet[Any]](questions: QuerySetT, column: str) -> QuerySetT:
    insight = _build_insight_subquery(questions, PostKind.QUESTION)
    value = Case(When(CONDITIONS[column], then=F(column)), default=NO_VALUE)
    sort_key = Case(When(eligibility.ELIGIBLE_QUESTION, then=value), default=INELIGIBLE)
    ordering = Coalesce(_Lookup(insight, sort_key), NO_VALUE).desc()
    pending = Exists(insight.filter(eligibility.QUESTION_PENDING_REMOVAL))
    return _prepend_ordering(questions.filter(~pending), ordering)


def _build_insight_subquery(rows: QuerySet[Any], kind: PostKind) -> QuerySet[Any]:
    """Return a subquery for the insight of the outer query's row."""
    prefix = keys.PREFIXES[kind]
    key = keys.build_outer_key(prefix, rows.model, get_forum().key_field(rows.model, prefix))
    insights: QuerySet[Any] = INSIGHT_MODELS[kind].objects.filter(pk=key)
    return insights


def _prepend_ordering[QuerySetT: QuerySet[Any]](rows: QuerySetT, ordering: Any) -> QuerySetT:
    """Sort by `ordering`, then by the existing ordering, then by key so pages never overlap."""
    query = rows.query
    existing = query.order_by or (query.default_ordering and rows.model._meta.ordering) or ()
    return rows.order_by(ordering, *existing, "pk")
