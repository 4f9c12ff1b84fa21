"""Streams the ledger as the events of a history file."""

import hmac
import secrets
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from cqa_insights.forums import get_forum
from cqa_insights.history.events import NEUTRAL_REASONS, Close, Comment, Delete, Event, Post
from cqa_insights.models import LedgerEvent
from cqa_insights.utils.pagination import CursorPaginator

PAGE_SIZE = 2000


def iter_events() -> Iterator[Event]:
    """Return every event in time order, in pages, so that no transaction or cursor stays open."""
    paginator = CursorPaginator(LedgerEvent.objects.only("at", "data"), "at")
    return (row.event for row in paginator.iter_rows(PAGE_SIZE))


def drop_free_text_reasons(history: Iterable[Event]) -> Iterator[Event]:
    """Blank each reason that is neither our code nor the forum's. No label depends on one."""
    codes = NEUTRAL_REASONS.union(*(action.reasons for action in get_forum().actions()))
    for event in history:
        if isinstance(event, Close | Delete) and event.reason not in codes:
            event = replace(event, reason="")
        yield event


def pseudonymise_events(history: Iterable[Event]) -> Iterator[Event]:
    """Replace author and post ids by HMACs under a one-time secret. The text is unchanged."""
    secret = secrets.token_bytes(32)

    def hash_id(namespace: str, value: str) -> str:
        return value and hmac.digest(secret, f"{namespace} {value}".encode(), "sha256")[:10].hex()

    for event in history:
        ids = {f: hash_id("post", getattr(event, f)) for f in ("id", "post") if hasattr(event, f)}
        if isinstance(event, Post | Comment):
            ids["author"] = hash_id("author", event.author)
        yield replace(event, **ids)
