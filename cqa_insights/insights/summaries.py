"""The insights of a post that readers may see. Only `InsightReader.get_risk` returns risk."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
from django.db.models import QuerySet

from cqa_insights.insights.eligibility import INELIGIBLE_RANK
from cqa_insights.insights.forecasts import DAY_HOURS, format_forecast
from cqa_insights.insights.rankings import Ranking
from cqa_insights.insights.rows import ANSWER_ROWS, QUESTION_ROWS
from cqa_insights.ml.predictions import Forecast, Outlook
from cqa_insights.models.base import now


class PostSummary(msgspec.Struct, kw_only=True, dict=True):
    queryset: ClassVar[QuerySet[Any, Any]]  # the rows that `from_row` takes

    get_ranking: Callable[[str], Ranking]  # takes a thread key
    key: str
    thread: str
    title: str = ""  # for an answer, its question's title, set by `attach_links`
    url: str = ""  # set by `attach_links`

    @classmethod
    def from_row(cls, row: Any, get_ranking: Callable[[str], Ranking]) -> Self:
        """Copy the columns of `row` that are named like a field."""
        fields = {name: getattr(row, name) for name in cls.__struct_fields__ if name in row._fields}
        return cls(get_ranking=get_ranking, key=row.pk, thread=row.thread_id, **fields)


class QuestionSummary(PostSummary, kw_only=True):
    queryset: ClassVar = QUESTION_ROWS

    asked_at: datetime
    had_answers: bool  # when it was scored
    closed: bool
    deleted: bool
    popularity: float
    curve_json: str

    @property
    def answers(self) -> int:
        """Count the eligible answers that the user may see."""
        return self.get_ranking(self.key).eligible_count

    @cached_property
    def forecast(self) -> Forecast | None:
        """Decode the forecast, or return None if the thread accepts no more answers."""
        if self.closed or self.deleted:
            return None
        return msgspec.json.decode(self.curve_json, type=Forecast)

    @property
    def outlook(self) -> Outlook | None:
        """Return the forecast for the next 24 hours."""
        return self.forecast.get_outlook(DAY_HOURS, now()) if self.forecast else None

    @property
    def words(self) -> str:
        return self.describe_forecast(self.had_answers)

    def describe_forecast(self, has_answers: bool) -> str:
        return format_forecast(self.forecast, has_answers, now()) if self.forecast else ""


class AnswerSummary(PostSummary, kw_only=True):
    queryset: ClassVar = ANSWER_ROWS

    quality: float
    influence: float
    overlooked: bool

    @classmethod
    def from_row(cls, row: Any, get_ranking: Callable[[str], Ranking]) -> Self:
        if row.sort_key == INELIGIBLE_RANK:
            row = row._replace(overlooked=False)
        return super().from_row(row, get_ranking)

    @property
    def rank(self) -> int:
        """Return the index among the thread's answers that the user may see."""
        ranks = self.get_ranking(self.thread).ranks
        return ranks.get(self.key, len(ranks))
