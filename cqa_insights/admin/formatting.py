"""Localized formatting of numbers, times and model names."""

from datetime import datetime, timedelta

from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from cqa_insights.models.base import now


def format_percent(fraction: float) -> str:
    return _("%(number)d%%") % {"number": round(100 * fraction)}


def format_probability(probability: float) -> str:
    """Format `probability` as 1% to 99%, so that rounding never presents it as certain."""
    return format_percent(min(max(probability, 0.01), 0.99))


def format_age(timestamp: datetime | None) -> str:
    """Format the time since `timestamp`, such as "2 hours ago". Return "" for None."""
    if timestamp is None:
        return ""
    if now() - timestamp < timedelta(minutes=1):
        return _("just now")
    return _("%(time)s ago") % {"time": timesince(timestamp, now(), depth=1)}


def format_model_name(version_id: int | None) -> str:
    return _("Model %(number)d") % {"number": version_id} if version_id else _("Starter model")
