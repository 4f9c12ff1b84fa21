"""Format a forecast as a short phrase or as a sparkline."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from django.utils.translation import get_language, gettext, ngettext

from cqa_insights.ml.predictions import Forecast

DAY_HOURS, WEEK_HOURS = 24, 168

_SPARKLINE_HOURS = (0, 4, 12, 24, 48, 96, WEEK_HOURS)
_SPARKLINE_WIDTH, _SPARKLINE_HEIGHT = 70, 20


def format_forecast(forecast: Forecast, has_answers: bool, now: datetime) -> str:
    """Return a phrase such as "2 to 5 more answers by tomorrow", or "" if none is expected."""
    for hours in (DAY_HOURS, WEEK_HOURS):
        if (outlook := forecast.get_outlook(hours, now)).high:
            return _format_interval(outlook.low, outlook.high, has_answers, hours, get_language())
    return ""


@lru_cache(maxsize=1024)
def _format_interval(low: int, high: int, has_answers: bool, hours: int, language: str) -> str:
    """Format `low` to `high` in the active `language`, which is passed as part of the cache key."""
    if low == high:
        first = ngettext("About %(high)d answer", "About %(high)d answers", high)
        more = ngettext("About %(high)d more answer", "About %(high)d more answers", high)
    elif low == 0:
        first = ngettext("Perhaps %(high)d answer", "Up to %(high)d answers", high)
        more = ngettext("Perhaps %(high)d more answer", "Up to %(high)d more answers", high)
    else:
        first = ngettext("%(low)d to %(high)d answer", "%(low)d to %(high)d answers", high)
        more = ngettext("%(low)d to %(high)d more answer", "%(low)d to %(high)d more answers", high)
    answers = (more if has_answers else first) % {"low": low, "high": high}
    if hours == DAY_HOURS:
        return gettext("%(answers)s by tomorrow") % {"answers": answers}
    return gettext("%(answers)s within a week") % {"answers": answers}


def compute_sparkline_points(forecast: Forecast, now: datetime) -> dict[str, str]:
    """Return SVG points for the week's expected answers and their interval, or {} if flat."""
    outlooks = {hours: forecast.get_outlook(hours, now) for hours in _SPARKLINE_HOURS}
    if not outlooks[WEEK_HOURS].high:
        return {}
    maximum = max(max(outlook.high, outlook.expected) for outlook in outlooks.values())

    def format_points(field: str, hours: Iterable[int]) -> str:
        fractions = ((h / WEEK_HOURS, getattr(outlooks[h], field) / maximum) for h in hours)
        return " ".join(
            f"{x * _SPARKLINE_WIDTH:.1f},{1 + (1 - y) * (_SPARKLINE_HEIGHT - 2):.1f}"
            for x, y in fractions
        )

    upper = format_points("high", _SPARKLINE_HOURS)
    lower = format_points("low", reversed(_SPARKLINE_HOURS))
    return {"line": format_points("expected", _SPARKLINE_HOURS), "band": f"{upper} {lower}"}
