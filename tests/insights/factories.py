"""Insight rows with chosen values, for posts of the example forum."""

from math import exp

import msgspec

from cqa_insights.history.events import PostKind
from cqa_insights.ml.predictions import HORIZONS, Forecast
from cqa_insights.models import (
    AnswerInsight,
    LedgerPost,
    LedgerThread,
    QuestionInsight,
    ReviewItem,
    ThreadTopic,
)
from cqa_insights.models.base import now
from tests.helpers import get_key


def build_forecast(total=4.0, at=None, shape=20.0):
    """Return a forecast of `total` answers, most of them in the first day."""
    expected = tuple(total * (1 - exp(-hours / 10)) for hours in HORIZONS)
    return Forecast(at or now(), expected, expected, (shape,) * len(HORIZONS))


def create_question_insight(question, popularity=0.3, risk=0.07, curve=None, **fields):
    thread = LedgerThread.objects.create(key=get_key(question), asked_at=question.created_at)
    ThreadTopic.objects.create(thread=thread, name=question.topic.name)
    defaults = {"answers": 0, "trending": popularity, "need": popularity}
    QuestionInsight.objects.create(
        post=_create_ledger_post(question, thread.pk, title=question.title),
        thread=thread,
        asked_at=question.created_at,
        first_day_answers=0,
        curve=msgspec.to_builtins(curve or build_forecast()),
        popularity=popularity,
        **(defaults | _build_score_fields(risk) | fields),
    )
    return question


def create_answer_insight(answer, rank, overlooked=False, risk=0.07):
    thread = get_key(answer.question)
    AnswerInsight.objects.create(
        post=_create_ledger_post(answer, thread),
        thread_id=thread,
        answered_at=answer.created_at,
        rank=rank,
        quality=0.5,
        influence=0.5,
        overlooked=overlooked,
        **_build_score_fields(risk),
    )
    return answer


def create_review_item(post, risk=0.9):
    from cqa_insights.review import items

    question = getattr(post, "question", post)
    item = ReviewItem(
        post=get_key(post),
        thread=get_key(question),
        cluster=get_key(post),
        kind="question" if post is question else "answer",
        author=str(post.author_id),
        topics=[question.topic.name],
        risk=risk,
        priority=risk,
    )
    items.set_text(item, items.read_post_states([item.thread])[item.post].post)
    item.reasons = [{"code": "spam", "weight": 0.5, "spans": [[0, 5]]}]
    item.save()
    LedgerPost.objects.filter(pk=item.post).update(text_key=item.revision)
    return item


def _create_ledger_post(row, thread, **fields):
    return LedgerPost.objects.create(
        key=get_key(row),
        thread_id=thread,
        kind=PostKind.QUESTION if get_key(row) == thread else PostKind.ANSWER,
        posted_at=row.created_at,
        **fields,
    )


def _build_score_fields(risk):
    return {"scored_at": now(), "risk": risk, "risk_on_merit": risk, "newcomer": False}
