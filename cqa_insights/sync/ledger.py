"""Updates the ledger, and the rows derived from it, to match the forum."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Protocol

from cqa_insights.history.events import Edit, Event, Post, PostKind, Question
from cqa_insights.history.facts import extract_facts
from cqa_insights.history.labels import get_label
from cqa_insights.history.text import compute_text_key
from cqa_insights.history.threads import Thread
from cqa_insights.models import (
    AnswerInsight,
    ChangeRecord,
    LedgerEvent,
    LedgerPost,
    LedgerThread,
    StoredFact,
    ThreadTopic,
    Vector,
)
from cqa_insights.models.base import now
from cqa_insights.models.features import hash_name
from cqa_insights.sync.erasure import ErasedTextFilter, detect_deleted_authors
from cqa_insights.sync.reconciliation import ObservedState, build_thread, reconcile_events
from cqa_insights.sync.snapshots import DeletionLog, ForumSnapshot
from cqa_insights.utils.bulk import bulk_delete, bulk_upsert, chunked


class ThreadLocked(Exception):
    """An answer was moved from a thread that another worker has locked."""


class ThreadLocks(Protocol):
    """The caller's exclusive locks on threads."""

    def acquire(self, names: Collection[str]) -> bool:
        """Lock the threads in `names`, and return whether all of them are now locked."""

    def atomic_write(self) -> AbstractContextManager[None]:
        """Open a transaction, or raise if a lock has been lost."""


def sync_threads(
    keys: Collection[str],
    changes: Sequence[ChangeRecord],
    decisions: Mapping[str, Sequence[Event]],
    locks: ThreadLocks,
) -> list[Thread]:
    """Copy the threads in `keys` from the forum into the ledger, and return those that exist.

    `changes` are their change records. `decisions` are the review queue's decisions and holds, by
    thread. `locks` must include `keys`.
    """
    snapshot, deletion_log = ForumSnapshot(keys), DeletionLog(changes)
    forum_posts = {post.id: post for key in keys for post in snapshot.get_posts(key)}
    seen_at = now()
    rows = {row.key: row for row in LedgerPost.objects.filter(thread__in=keys)}
    rows |= _reassign_moved_answers(snapshot, locks)
    detect_deleted_authors(chain.from_iterable(snapshot.events.values()), rows)
    deleted_events = {key: deletion_log.get_deleted_events(key) for key in keys}
    observed_events = [e for key in keys for e in (*snapshot.events[key], *deleted_events[key])]
    text_filter = ErasedTextFilter(observed_events, rows)
    if new_authors := {key: new for key, new in text_filter.new_authors.items() if key in rows}:
        with locks.atomic_write():
            LedgerPost.objects.set_authors(new_authors)
    stored_events = LedgerEvent.objects.get_events_by_thread(keys)
    edited_posts = {key for key, row in rows.items() if _is_edited(row, forum_posts.get(key))}

    threads, new_events, stale_events = {}, [], []
    for key in keys:
        observed = ObservedState(
            text_filter(snapshot.events[key]),
            text_filter(deleted_events[key]),
            decisions.get(key, ()),
            deletion_log.attribute_deletion,
            edited_posts,
        )
        if events := reconcile_events(list(stored_events[key].values()), observed, seen_at):
            threads[key] = build_thread(events)
            added, stale_ids = _diff_rows(stored_events[key], events)
            new_events += [LedgerEvent.from_event(key, event, seen_at) for event in added]
            stale_events += stale_ids

    posts = list(_build_post_rows(threads.values(), rows, text_filter.erased_keys))
    for post in posts:
        _copy_unrecorded_fields(post, forum_posts.get(post.key), rows.get(post.key))
    changed_posts = [post for post in posts if _is_changed(post, rows.get(post.key))]
    new_facts, stale_facts = _diff_facts(threads)
    new_topics, stale_topics = _diff_topics(threads)
    thread_rows = [
        LedgerThread(
            key=key,
            asked_at=threads[key].question.at if key in threads else None,
            fingerprint=snapshot.compute_fingerprint(key),
        )
        for key in keys
    ]

    with locks.atomic_write():
        bulk_upsert(thread_rows, ["asked_at", "fingerprint"])
        bulk_upsert(changed_posts)
        bulk_delete(LedgerEvent, stale_events)
        LedgerEvent.objects.bulk_create(new_events, batch_size=200)
        bulk_delete(StoredFact, stale_facts)
        StoredFact.objects.bulk_create(new_facts, batch_size=2000)
        bulk_delete(ThreadTopic, stale_topics)
        ThreadTopic.objects.bulk_create(new_topics)
        bulk_delete(Vector, [post.key for post in posts if post.erased or post.pruned], "post")
    return list(threads.values())


def _reassign_moved_answers(snapshot: ForumSnapshot, locks: ThreadLocks) -> dict[str, LedgerPost]:
    """Move each answer to the thread that it has in `snapshot`, and return the moved rows."""
    thread_keys = {post.id: key for key in snapshot.events for post in snapshot.get_posts(key)}
    moved = [
        row
        for chunk in chunked(thread_keys)
        for row in LedgerPost.objects.filter(key__in=chunk, kind=PostKind.ANSWER).only("thread")
        if row.thread_id != thread_keys[row.key]
    ]
    if not moved:
        return {}
    source_threads = {row.thread_id for row in moved}
    if not locks.acquire(source_threads):
        raise ThreadLocked
    with locks.atomic_write():
        for row in moved:
            LedgerEvent.objects.filter(post=row.key).delete()
            AnswerInsight.objects.filter(post=row).delete()
            LedgerPost.objects.filter(key=row.key).update(thread=thread_keys[row.key])
        ChangeRecord.objects.bulk_create(ChangeRecord(thread=key) for key in source_threads)
    return LedgerPost.objects.in_bulk([row.key for row in moved])


def _is_edited(row: LedgerPost, post: Post | None) -> bool:
    """Return whether `post` has new text, which an erased or moved post's events cannot show."""
    has_blank_key = (row.erased or row.pruned) and row.text_key == compute_text_key(row.as_post())
    return post is not None and not has_blank_key and row.text_key != compute_text_key(post)


def _is_changed(row: LedgerPost, stored: LedgerPost | None) -> bool:
    columns = (field.attname for field in row._meta.concrete_fields)
    return stored is None or any(getattr(row, name) != getattr(stored, name) for name in columns)


def _build_post_rows(
    threads: Iterable[Thread], stored: Mapping[str, LedgerPost], erased_keys: Collection[str]
) -> Iterator[LedgerPost]:
    for thread in threads:
        edit_times = {event.post: event.at for event in thread.events if isinstance(event, Edit)}
        for key, state in thread.states.items():
            post, title = state.post, getattr(state.post, "title", "")
            yield LedgerPost(
                key=key,
                thread_id=thread.question.id,
                kind=post.kind.value,
                author=post.author,
                posted_at=post.at,
                title=title,
                body=post.body,
                format=post.format,
                text_key=compute_text_key(post),
                edited_at=edit_times.get(key),
                score=state.score,
                accepted=state.accepted,
                approved=state.approved,
                closed=bool(state.closed),
                deleted=bool(state.deleted),
                deleted_at=state.deleted.at if state.deleted else None,
                removed_at=state.removal.at if state.removal else None,
                label=get_label(thread, key).value,
                pruned=key in stored and stored[key].pruned and not (title or post.body),
                erased=key in erased_keys,
            )


def _copy_unrecorded_fields(row: LedgerPost, post: Post | None, stored: LedgerPost | None) -> None:
    """Set what events omit on `row`, from the forum's `post`, or else from the `stored` row.

    That is an erased post's text key, and the removal of an author. The events keep that author,
    so that erasing the author still finds the post.
    """
    if (source := post or stored) and not source.author:
        row.author = ""
    if row.erased and post:
        row.text_key = compute_text_key(post)
    elif row.erased and stored:
        row.text_key = stored.text_key


def _diff_rows[T](stored: Mapping[int, T], expected: Iterable[T]) -> tuple[list[T], list[int]]:
    """Return the `expected` values to insert, in order, and the `stored` primary keys to delete."""
    unmatched = defaultdict(list)
    for pk, value in stored.items():
        unmatched[value].append(pk)
    missing = []
    for value in expected:
        if unmatched.get(value):
            unmatched[value].pop()
        else:
            missing.append(value)
    return missing, [pk for pks in unmatched.values() for pk in pks]


def _diff_facts(threads: Mapping[str, Thread]) -> tuple[list[StoredFact], list[int]]:
    columns = ("thread_id", "subject", "at", "kind", "value")
    stored = StoredFact.objects.filter(thread__in=threads).values_list("pk", *columns)
    expected = (
        (key, hash_name(fact.subject), fact.at, int(fact.kind), fact.value)
        for key, thread in threads.items()
        for fact in extract_facts(thread)
    )
    missing, stale_ids = _diff_rows({row[0]: row[1:] for row in stored}, expected)
    return [StoredFact(**dict(zip(columns, row, strict=True))) for row in missing], stale_ids


def _diff_topics(threads: Mapping[str, Thread]) -> tuple[list[ThreadTopic], list[int]]:
    stored = ThreadTopic.objects.filter(thread__in=threads).values_list("pk", "thread", "name")
    questions = (thread.states[key].post for key, thread in threads.items())
    expected = ((q.id, name) for q in questions if isinstance(q, Question) for name in q.topics)
    missing, stale_ids = _diff_rows({row[0]: row[1:] for row in stored}, expected)
    return [ThreadTopic(thread_id=key, name=name) for key, name in missing], stale_ids
