"""The lists that a forum can show, before the visibility check."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from cqa_insights.insights import eligibility
from cqa_insights.insights.rows import ANSWER_ROWS, QUESTION_ROWS
from cqa_insights.insights.summaries import AnswerSummary, PostSummary, QuestionSummary
from cqa_insights.models import ThreadTopic
from cqa_insights.utils.pagination import CursorPaginator


@dataclass(frozen=True)
class Listing[Summary: PostSummary]:
    summary_class: type[Summary]
    ordering: str
    queryset: QuerySet[Any, Any]

    def get_paginator(self, topic: str = "") -> CursorPaginator[Any]:
        queryset = self.queryset
        if topic:
            topics = ThreadTopic.objects.filter(name=topic[: ThreadTopic.MAX_LENGTH])
            queryset = queryset.filter(thread__in=topics.values("thread"))
        return CursorPaginator(queryset, self.ordering)


_has_text = Q(post__erased=False)
_recommendable = _has_text & Q(post__score__gte=0)

# What each list requires of an eligible question. The cheapest conditions come first.
IS_TRENDING = Q(trending__isnull=False) & _recommendable & eligibility.OPEN
IS_UNANSWERED = Q(need__isnull=False) & _recommendable & eligibility.OPEN & eligibility.UNANSWERED

LISTABLE_QUESTIONS = QUESTION_ROWS.filter(eligibility.ELIGIBLE_QUESTION, _has_text)
_eligible_questions = QUESTION_ROWS.filter(eligibility.ELIGIBLE)  # the whole rule, if it is open
_recommendable_answers = ANSWER_ROWS.filter(
    eligibility.ELIGIBLE, eligibility.UNDER_ELIGIBLE_QUESTION, _recommendable
)

NEWEST = Listing(QuestionSummary, "-asked_at", LISTABLE_QUESTIONS)
TRENDING = Listing(QuestionSummary, "-trending", _eligible_questions.filter(IS_TRENDING))
NEEDS_ANSWER = Listing(QuestionSummary, "-need", _eligible_questions.filter(IS_UNANSWERED))
OVERLOOKED = Listing(AnswerSummary, "-answered_at", _recommendable_answers.filter(overlooked=True))
