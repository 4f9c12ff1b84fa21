"""Erasure and export of a user's data."""

from collections.abc import Collection
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q
from msgspec.structs import replace

from cqa_insights import capture, review
from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.events import Comment, Event, Post
from cqa_insights.history.facts import get_author_subject
from cqa_insights.models import (
    AnswerInsight,
    ChangeRecord,
    Draft,
    ErasedPost,
    Erasure,
    FirstScore,
    LedgerEvent,
    LedgerPost,
    QuestionInsight,
    StoredFact,
)
from cqa_insights.models.base import atomic, now
from cqa_insights.models.features import hash_name
from cqa_insights.models.ledger import POST_TYPES
from cqa_insights.sync.erasure import ErasedTextFilter, clear_post_text, record_erasure
from cqa_insights.utils.bulk import bulk_delete, bulk_upsert, chunked
from cqa_insights.utils.locks import atomic_with_lock_timeout

# For this long, a worker may still write back data that it read before an erasure.
ERASURE_REPEAT_PERIOD = timedelta(minutes=10)


def erase_user(user: User) -> None:
    """Permanently remove the text, revisions, vectors and key of `user` from this app's tables."""
    author = _get_author_key(user)
    record_erasure(author, get_forum().posts_by(author))
    _erase_author(author)


def export_user(user: User) -> dict[str, Any]:
    """Return all the data that this app stores about `user`, ready for `json.dumps`."""
    author = _get_author_key(user)
    posts = LedgerPost.objects.filter(author=author)
    rows = LedgerEvent.objects.filter(Q(author=author) | Q(post__in=posts.values("key")))
    data = {
        "events": [_anonymize_commenter(row.event, author) for row in rows.order_by("at", "pk")],
        "first_scores": list(FirstScore.objects.filter(post__author=author).values()),
        "question_insights": list(QuestionInsight.objects.filter(post__author=author).values()),
        "answer_insights": list(AnswerInsight.objects.filter(post__author=author).values()),
        "review": review.export_user(author),
    }
    return {"author": author, **msgspec.to_builtins(data, enc_hook=str)}


def erase_author_on_commit(author: str) -> None:
    """Erase `author` when the forum's transaction commits. The sweep retries after a failure."""
    forum, post_keys = get_forum(), list[str]()

    @capture.log_errors(f"The erasure of user {author} was not recorded.")
    def erase_author() -> None:
        with atomic_with_lock_timeout(Erasure):
            record_erasure(author, post_keys)
        with capture.log_errors(), atomic_with_lock_timeout(Erasure):
            _erase_author(author)

    if author:
        with capture.log_errors(), transaction.atomic(forum.database):
            post_keys += forum.posts_by(author)
        transaction.on_commit(erase_author, forum.database)


def repeat_pending_erasures() -> None:
    """Repeat each erasure, until it is older than `ERASURE_REPEAT_PERIOD`."""
    with ExitStack() as stack:  # runs every callback, even if another raises
        for erasure in Erasure.objects.filter(settled=False):
            stack.callback(_repeat_erasure, erasure)


def _get_author_key(user: User) -> str:
    """Return the author key of `user`. Reject an empty key, which would match every guest."""
    if not (author := get_forum().author_key(user)):
        raise ValueError(f"The user {user} has no key. Deleting a user has already erased them.")
    return author


def _repeat_erasure(erasure: Erasure) -> None:
    is_final = erasure.at < now() - ERASURE_REPEAT_PERIOD
    _erase_author(erasure.author)
    Erasure.objects.filter(pk=erasure.pk, at=erasure.at).update(settled=is_final)


def _erase_author(author: str) -> None:
    """Remove what `author` wrote up to the time of their `Erasure`."""
    erased_at = Erasure.objects.get(author=author).at
    facts = StoredFact.objects.filter(subject=hash_name(get_author_subject(author)))
    events = LedgerEvent.objects.filter(author=author, at__lte=erased_at)
    candidates = {
        *LedgerPost.objects.filter(author=author, posted_at__lte=erased_at),
        *LedgerPost.objects.filter(key__in=events.filter(type__in=POST_TYPES).values("post")),
        *LedgerPost.objects.filter(key__in=ErasedPost.objects.values("key"), erased=False),
    }
    new_authors = _find_new_authors(candidates, author)
    with atomic():
        Draft.objects.filter(author=author).delete()
        for posts in chunked(candidates, 200):
            reassigned = {p.key: new_authors[p.key] for p in posts if p.key in new_authors}
            thread_keys = {post.thread_id for post in posts}
            LedgerPost.objects.set_authors(reassigned)
            bulk_delete(ErasedPost, reassigned)
            clear_post_text([post for post in posts if post.key not in reassigned], erased=True)
            facts.filter(thread__in=thread_keys).delete()
            # A change record makes a worker score the thread again.
            ChangeRecord.objects.bulk_create(ChangeRecord(thread=key) for key in thread_keys)
        review.erase_user(author, [post.key for post in candidates])
        comments = events.filter(type="comment")
        bulk_upsert([row.set_event(replace(row.event, author="")) for row in comments])
        facts.filter(at__lte=erased_at.timestamp()).delete()
        _erase_from_change_records(author)


def _erase_from_change_records(author: str) -> None:
    ChangeRecord.objects.filter(actor=author).update(actor="")
    for record in ChangeRecord.objects.filter(data__contains=msgspec.json.encode(author).decode()):
        events = record.events
        data = ChangeRecord.serialize_events(ErasedTextFilter(events, {})(events))
        ChangeRecord.objects.filter(pk=record.pk).update(data=data)


def _find_new_authors(posts: Collection[LedgerPost], author: str) -> dict[str, str]:
    """Return the author of each of `posts` that the forum now attributes to another account."""
    rows, new_authors = {post.key: post for post in posts}, dict[str, str]()
    for thread_keys in chunked({post.thread_id for post in posts}, 100):
        events = [e for e in get_forum().read(thread_keys) if isinstance(e, Post) and e.id in rows]
        new_authors |= ErasedTextFilter(events, {e.id: rows[e.id] for e in events}).new_authors
    return {key: new for key, new in new_authors.items() if new != author}


def _anonymize_commenter(event: Event, author: str) -> Event:
    """Clear the author of `event` if it is a comment by someone other than `author`."""
    is_by_other = isinstance(event, Comment) and event.author != author
    return replace(event, author="") if is_by_other else event
