"""Reads a dump's closures, deletions and their reversals."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal

from cqa_insights.history.dumps.tables import Row
from cqa_insights.history.events import Close, Delete, Event, Reopen, Restore

# PostHistoryTypeId
CLOSED, REOPENED, DELETED, RESTORED = "10", "11", "12", "13"
MOVED = ("35", "37")  # to another site, or into another question
HISTORY_TYPES = (CLOSED, REOPENED, DELETED, RESTORED, *MOVED)

COMMUNITY_USER_ID = "-1"  # the id of the site's system user
CLOSE_REASONS = {
    "1": "duplicate",
    "2": "off-topic",
    "3": "not constructive",
    "4": "not a real question",
    "7": "too localized",
    "10": "general reference",
    "20": "noise",
    "101": "duplicate",
    "102": "off-topic",
    "103": "unclear",
    "104": "too broad",
    "105": "opinion-based",
}


def read_moderation_events(post: Row, history: Sequence[Row]) -> Iterator[Event]:
    """Yield the moderation events of `post`. `history` is its PostHistory rows in time order."""
    key, is_question = post["Id"], post["PostTypeId"] == "1"
    move_times = [row.get_time() for row in history if row["PostHistoryTypeId"] in MOVED]
    events: list[Event] = []
    for row in history:
        history_type, at = row["PostHistoryTypeId"], row.get_time()
        # Moving a post closes it, which implies no fault in it.
        is_moved = any(abs(at - move_time) < timedelta(minutes=1) for move_time in move_times)
        if history_type == CLOSED or (history_type in MOVED and is_question):
            reason = CLOSE_REASONS.get(row.get("CloseReasonId") or row.get("Comment", ""), "")
            events.append(Close(at=at, post=key, reason="merged" if is_moved else reason))
        elif history_type == DELETED:
            by = _get_deletion_actor(post, row)
            events.append(Delete(at=at, post=key, by=by, reason="merged" if is_moved else ""))
        elif history_type in (REOPENED, RESTORED):
            events.append((Reopen if history_type == REOPENED else Restore)(at=at, post=key))

    # Posts.xml has the final state, and PostHistory.xml has gaps.
    closures = [event for event in events if isinstance(event, Close | Reopen)]
    if "ClosedDate" in post and not (closures and isinstance(closures[-1], Close)):
        at = post.get_time("ClosedDate")
        if not closures or at > closures[-1].at:
            closures.append(Close(at=at, post=key))
    deletions = [event for event in events if isinstance(event, Delete | Restore)]
    if "DeletionDate" not in post:
        while deletions and isinstance(deletions[-1], Delete):
            deletions.pop()
    elif not (deletions and isinstance(deletions[-1], Delete)):
        deletions.append(Delete(at=post.get_time("DeletionDate"), post=key, reason="unknown"))
    yield from closures
    yield from deletions


def parse_original_ids(row: Row) -> list[str]:
    """Return the ids of the original questions, if `row` closes a post as a duplicate."""
    match = re.search(r'"OriginalQuestionIds":\s*\[([\d,\s]*)\]', row.get("Text", ""))
    return re.findall(r"\d+", match[1]) if match and row["PostHistoryTypeId"] == CLOSED else []


def _get_deletion_actor(post: Row, row: Row) -> Literal["author", "moderator", "system"]:
    if row.get("UserId") == COMMUNITY_USER_ID:
        return "system"
    return "author" if row.get("UserId", "") == post.get("OwnerUserId") else "moderator"
