"""Limits an adapter's events to values that every supported database can store."""

from datetime import UTC, datetime

from msgspec.structs import replace

from cqa_insights.forums.base import UNDATED
from cqa_insights.history.events import Answer, Close, Delete, Edit, Event, Question
from cqa_insights.history.text import MAX_CHARACTERS, sanitize_text

MAX_TITLE_LENGTH = 1000
MAX_TOPICS = 20
MAX_NAME_LENGTH = 160  # of a topic or a reason
MIN_DATETIME = datetime(1970, 1, 2, tzinfo=UTC)  # its timestamp is positive in every time zone


def clamp_to_utc(at: datetime) -> datetime:
    """Convert the aware time `at` to UTC, within the range from `MIN_DATETIME` to `UNDATED`."""
    return min(max(at, MIN_DATETIME), UNDATED).astimezone(UTC)


def sanitize_event(event: Event) -> Event:
    """Clamp the time of `event`, and truncate and sanitize its text."""
    if event.at.utcoffset() is None:
        raise ValueError(f"The adapter returned a {type(event).__name__} with no time zone.")
    if event.at.tzinfo is not UTC or event.at < MIN_DATETIME:
        event = replace(event, at=clamp_to_utc(event.at))
    if isinstance(event, Question | Answer | Edit):
        event = replace(event, body=sanitize_text(event.body[:MAX_CHARACTERS]))
    if isinstance(event, Question | Edit):
        title = sanitize_text(event.title[:MAX_TITLE_LENGTH])
        topics = (sanitize_text(topic[:MAX_NAME_LENGTH]) for topic in event.topics[:MAX_TOPICS])
        return replace(event, title=title, topics=tuple(dict.fromkeys(topics)))
    if isinstance(event, Close | Delete):
        return replace(event, reason=sanitize_text(event.reason[:MAX_NAME_LENGTH]))
    return event
