"""Converts a forum's rows to events, in a constant number of queries."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, Literal

from django.utils import timezone

from cqa_insights.forums.base import UNDATED
from cqa_insights.forums.cleaning import clamp_to_utc
from cqa_insights.forums.tables.layout import Link, Rows, Table, select_columns
from cqa_insights.history import events
from cqa_insights.history.events import Event
from cqa_insights.keys import answer_key, question_key, serialize_pk

type Row = dict[str, Any]
type RowsByKey = dict[str, Row]

POST_COLUMNS = (
    *("key", "thread", "created", "title", "body", "author", "score", "accepted", "accepted_at"),
    *("closed", "closed_at", "close_reason", "deleted", "deleted_at", "deleted_by"),
    "delete_reason",
)


def read_threads(questions: Table, answers: Table, threads: Collection[str]) -> Iterator[Event]:
    """Yield the events that describe the current state of `threads`."""
    queryset = questions.filter_by_keys(threads)
    question_rows = {question_key(row["key"]): row for row in _select_posts(questions, queryset)}
    topics = _select_topics(questions, queryset)
    thread_ids = [row["key"] for row in question_rows.values()]
    queryset = answers.rows.filter(**{f"{answers.thread}__in": thread_ids})
    answer_rows = {answer_key(row["key"]): row for row in _select_posts(answers, queryset)}

    for key, row in question_rows.items():
        title, fields = row["title"] or "", _get_post_fields(questions, row)
        yield events.Question(id=key, title=title, topics=tuple(sorted(topics[key])), **fields)
        if (accepted_key := answer_key(row["accepted"])) in answer_rows:
            yield events.Accept(at=normalize_datetime(row["accepted_at"]), post=accepted_key)
    for key, row in answer_rows.items():
        fields = _get_post_fields(answers, row)
        yield events.Answer(id=key, post=question_key(row["thread"]), **fields)
        if row["accepted"]:
            yield events.Accept(at=normalize_datetime(row["accepted_at"]), post=key)
    for table, posts in ((questions, question_rows), (answers, answer_rows)):
        yield from _read_votes(table, posts)
        for key, row in _select_links(table.comments, posts):
            author = serialize_pk(row["author"])
            yield events.Comment(at=normalize_datetime(row["created"]), post=key, author=author)
        for key, row in _select_links(table.bookmarks, posts):
            yield events.Bookmark(at=normalize_datetime(row["created"]), post=key)
        for key, row in posts.items():
            yield from _read_removals(table, key, row)


def normalize_datetime(value: datetime | None) -> datetime:
    """Convert `value`, which is naive if `USE_TZ` is off, to UTC. None becomes `UNDATED`."""
    if value is None:
        return UNDATED
    return clamp_to_utc(value.replace(tzinfo=value.tzinfo or timezone.get_default_timezone()))


def _select_posts(table: Table, queryset: Rows) -> list[Row]:
    columns = {name: getattr(table, name) for name in POST_COLUMNS}
    rows = select_columns(queryset.order_by(), **columns)
    return sorted(rows, key=lambda row: (row["created"], row["key"]))


def _get_post_fields(table: Table, row: Row) -> dict[str, Any]:
    at, author = normalize_datetime(row["created"]), serialize_pk(row["author"])
    return {"at": at, "author": author, "body": row["body"] or "", "format": table.format}


def _select_topics(table: Table, queryset: Rows) -> dict[str, set[str]]:
    topics = defaultdict(set)
    if table.topics:
        for row in select_columns(queryset.order_by(), key=table.key, topic=table.topics):
            if row["topic"] not in (None, ""):
                topics[question_key(row["key"])].add(str(row["topic"]))
    return topics


def _select_links(link: Link | None, posts: RowsByKey) -> Iterator[tuple[str, Row]]:
    """Yield each row of `link` that belongs to one of `posts`, with that post's key."""
    if link is None:
        return
    # Compared as text, because a generic relation may store any primary key in a text column.
    keys = {str(row["key"]): key for key, row in posts.items()}
    queryset = link.rows.filter(**{f"{link.post}__in": [row["key"] for row in posts.values()]})
    columns = {"created": link.created, "value": link.value, "author": link.author}
    for row in select_columns(queryset.order_by("pk"), post=link.post, **columns):
        if key := keys.get(str(row["post"])):
            yield key, row


def _read_votes(table: Table, posts: RowsByKey) -> Iterator[Event]:
    if table.votes is None:
        for key, row in posts.items() if table.score else ():
            yield events.Score(at=UNDATED, post=key, value=int(row["score"] or 0))
        return
    totals = dict.fromkeys(posts, 0)
    for key, row in _select_links(table.votes, posts):
        value = row["value"] if table.votes.value else True
        if value or value is False:  # False is a downvote; 0 and None are no vote
            sign: Literal[1, -1] = 1 if value > 0 else -1
            totals[key] += sign
            if table.votes.created:
                yield events.Vote(at=normalize_datetime(row["created"]), post=key, value=sign)
    if not table.votes.created:
        for key, total in totals.items():
            yield events.Score(at=UNDATED, post=key, value=total)


def _read_removals(table: Table, key: str, row: Row) -> Iterator[Event]:
    if row["closed"]:
        reason = (row["close_reason"] or "") if table.close_reason else "unknown"
        yield events.Close(at=normalize_datetime(row["closed_at"]), post=key, reason=reason)
    if row["deleted"]:
        at, actor = normalize_datetime(row["deleted_at"]), row["deleted_by"]
        reason = row["delete_reason"] or ("unknown" if actor is None else "")
        is_self = actor is not None and actor == row["author"]
        yield events.Delete(at=at, post=key, by="author" if is_self else "moderator", reason=reason)
