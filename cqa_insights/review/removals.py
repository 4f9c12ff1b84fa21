"""Apply a forum's reversible action so that it can be reverted exactly, for decisions and holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any, TypedDict

import msgspec
from django.db import transaction

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Action, User
from cqa_insights.history.events import Close, Delete
from cqa_insights.models import ReviewItem
from cqa_insights.models.base import atomic
from cqa_insights.review import items


class Snapshot(TypedDict):
    """The data that reverts a removal. One migrated from an earlier release has none."""

    fields_before: dict[str, Any]
    hash_after: str  # not the values, which name the moderator and quote the reason
    needs_reverse: bool  # False if the post was already closed or deleted


@contextmanager
def atomic_with_forum() -> Iterator[None]:
    """Open a transaction on our database and on the forum's, which may be another one."""
    with atomic(), transaction.atomic(get_forum().database):
        yield


def apply_removal(
    action: Action, item: ReviewItem, user: User | None, reason: str = ""
) -> Snapshot:
    """Perform `action` on the post of `item`, and return the snapshot that reverts it."""
    forum = get_forum()
    fields = forum.get_action_fields(action.name, item.post)
    was_closed = action.effect == "close" and _read_removal(action, item) is not None
    forum.perform(action.name, item.post, user, reason)
    hash_after = _hash_state(action, item)
    needs_reverse = not was_closed and hash_after != hash_json(fields)
    return Snapshot(fields_before=fields, hash_after=hash_after, needs_reverse=needs_reverse)


def has_changed(action: Action, item: ReviewItem, snapshot: Snapshot | None) -> bool:
    """Return whether the fields that `action` wrote have changed since `snapshot`."""
    return snapshot is not None and snapshot["hash_after"] != _hash_state(action, item)


def revert_removal(
    action: Action, item: ReviewItem, user: User | None, snapshot: Snapshot | None
) -> None:
    """Reverse `action` on the post of `item`, and restore the field values in `snapshot`."""
    forum = get_forum()
    if not snapshot or snapshot["needs_reverse"]:
        forum.reverse(action.name, item.post, user)
    if snapshot and snapshot["fields_before"]:
        forum.set_action_fields(action.name, item.post, snapshot["fields_before"])


def hash_json(value: object) -> str:
    """Return 32 hex digits that identify `value`, whatever the order of its dictionaries."""
    return blake2b(msgspec.json.encode(value, order="sorted"), digest_size=16).hexdigest()


def _hash_state(action: Action, item: ReviewItem) -> str:
    """Hash the action's fields, or the removal event if the adapter reports no fields."""
    fields = get_forum().get_action_fields(action.name, item.post)
    return hash_json(fields or _read_removal(action, item))


def _read_removal(action: Action, item: ReviewItem) -> Close | Delete | None:
    state = items.read_post_states([item.thread]).get(item.post)
    if state is None:
        return None
    return state.closed if action.effect == "close" else state.deleted
