"""Every model head, in training order."""

from typing import Any

from cqa_insights.ml.heads import forecast, popularity, ranking, removal
from cqa_insights.ml.heads.base import Head

HEADS: list[Head[Any]] = [
    forecast.ForecastHead(),
    ranking.RankerHead(),
    removal.RemovalHead(),
    popularity.PopularityHead(),
]
