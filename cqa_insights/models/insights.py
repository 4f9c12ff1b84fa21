"""Stored predictions. Each row's primary key is its post's key."""

from functools import cached_property

import msgspec
from django.db import models

from cqa_insights.ml.predictions import Forecast
from cqa_insights.models.base import BaseModel, MomentField
from cqa_insights.models.ledger import LedgerPost, LedgerThread


class BaseScore(BaseModel):
    """A removal risk with its provenance. Risk is for moderators only."""

    scored_at = MomentField()
    version = models.BigIntegerField(null=True)  # a ModelVersion's id; None for the starter
    risk = models.FloatField()
    risk_on_merit = models.FloatField()
    newcomer = models.BooleanField()

    class Meta(BaseModel.Meta):
        abstract = True


class QuestionInsight(BaseScore):
    post = models.OneToOneField(
        LedgerPost, models.CASCADE, primary_key=True, related_name="question_insight"
    )
    thread = models.OneToOneField(LedgerThread, models.CASCADE, related_name="insight")
    asked_at = MomentField(db_index=True)
    answers = models.PositiveIntegerField()  # not deleted; readers get a per-user count
    first_day_answers = models.PositiveIntegerField()
    curve = models.JSONField()  # read it through `forecast`
    popularity = models.FloatField(db_index=True)
    # These two order the lists, highest first, and are None for a question that is not listed.
    # Each is a logarithm plus a term that grows with `asked_at`, so it never goes stale.
    trending = models.FloatField(null=True, db_index=True)
    need = models.FloatField(null=True, db_index=True)  # also set while answers are in the queue
    similar = models.JSONField(default=list)  # [key, cosine] of earlier questions, nearest first
    head_outputs = models.JSONField(default=dict)  # by head name, for heads without a column

    @cached_property
    def forecast(self) -> Forecast:
        return msgspec.convert(self.curve, Forecast)


class AnswerInsight(BaseScore):
    post = models.OneToOneField(
        LedgerPost, models.CASCADE, primary_key=True, related_name="answer_insight"
    )
    thread = models.ForeignKey(LedgerThread, models.CASCADE, related_name="answer_insights")
    answered_at = MomentField()
    rank = models.PositiveIntegerField()  # from 0: the accepted one, by merit, then deleted ones
    quality = models.FloatField()
    influence = models.FloatField()
    overlooked = models.BooleanField()

    class Meta(BaseScore.Meta):
        indexes = [models.Index(fields=["overlooked", "answered_at"], name="cqa_answer_overlooked")]


class FirstScore(BaseScore):
    """The first prediction for a post. It is never updated."""

    post = models.OneToOneField(
        LedgerPost, models.CASCADE, primary_key=True, related_name="first_score"
    )
    posted_at = MomentField(db_index=True)
    live = models.BooleanField()  # predicted while the post was new and its outcome unknown
    # For live questions only: predicted as of `posted_at`, for the next 24 hours.
    popularity = models.FloatField(null=True)
    answers_in_a_day = models.FloatField(null=True)
    answers_low = models.PositiveIntegerField(null=True)
    answers_high = models.PositiveIntegerField(null=True)
