"""Reads a post's revisions. Posts.xml has only the last one, which can leak the post's label."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from cqa_insights.history.dumps.tables import Row
from cqa_insights.history.events import Answer, Edit, Post, Question

# PostHistoryTypeId: the first revision is 1 to 3, an edit 4 to 6, and a rollback 7 to 9.
FIELDS = {str(kind): ("title", "body", "topics")[(kind - 1) % 3] for kind in range(1, 10)}
_INITIAL_TYPES = ("1", "2", "3")

_NOTICE = r"(?:possible duplicates?|this question already has (?:an answer|answers) here)"
_BANNER = re.compile(
    rf"\A\s*(?:<blockquote>\s*<p>\s*<(?:strong|b)>\s*{_NOTICE}.*?</blockquote>"
    rf"|> ?\*\*{_NOTICE}[^\n]*(?:\n>[^\n]*)*"
    r"(?:\s*<!-- End of automatically inserted text -->)?)\s*",
    re.IGNORECASE | re.DOTALL,
)
_TITLE_NOTICE = re.compile(r" \[(?:closed|duplicate|on hold|migrated)\]\Z")


def read_revisions(post: Row, history: Sequence[Row]) -> Iterator[Edit]:
    """Yield each revision of `post`. `history` is its PostHistory rows in time order."""
    rows = [row for row in history if row["PostHistoryTypeId"] in FIELDS and "Text" in row]
    edits = [row for row in rows if row["PostHistoryTypeId"] not in _INITIAL_TYPES]
    text = Edit(
        at=post.get_time(),
        post=post["Id"],
        title=_clean_field("title", post.get("Title", "")),
        body=_clean_field("body", post.get("Body", "")),
        # On meta sites, moderators add these to record the outcome of a request.
        topics=tuple(t for t in _clean_field("topics", post.get("Tags", "")) if t[:7] != "status-"),
    )
    text = _apply_changes(text, [row for row in rows if row["PostHistoryTypeId"] in _INITIAL_TYPES])
    yield text
    for at, simultaneous_rows in groupby(edits, Row.get_time):
        if (edited := _apply_changes(text, list(simultaneous_rows))) != text:
            yield (text := replace(edited, at=at))


def build_post(row: Row, first: Edit, author: str) -> Post:
    """Return the post in `row` with the text of its `first` revision."""
    key = first.post
    shared: dict[str, Any] = {"at": first.at, "body": first.body, "format": first.format}
    if row["PostTypeId"] == "1":  # a question
        return Question(id=key, author=author, title=first.title, topics=first.topics, **shared)
    return Answer(id=key, author=author, post=row["ParentId"], **shared)


def _apply_changes(text: Edit, rows: Sequence[Row]) -> Edit:
    raw = {FIELDS[row["PostHistoryTypeId"]]: row["Text"] for row in rows}
    changes = {field: _clean_field(field, value) for field, value in raw.items()}
    return replace(text, **changes, format="markdown" if "body" in changes else text.format)


def _clean_field(field: str, text: str) -> Any:
    if field == "topics":  # "<one><two>" or "|one|two|"
        return tuple(re.findall(r"[^<>|\s]+", text))
    return (_TITLE_NOTICE if field == "title" else _BANNER).sub("", text)
