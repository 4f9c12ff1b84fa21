"""Prunes deleted and superseded text once it is older than `REMOVED_TEXT_DAYS`."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from datetime import datetime, timedelta

from django.db.models import F, Q

from cqa_insights.conf import get_config
from cqa_insights.history.events import Event
from cqa_insights.models import (
    AuditEntry,
    ChangeRecord,
    Checkpoint,
    Draft,
    LedgerEvent,
    LedgerPost,
    ReviewItem,
    Vector,
)
from cqa_insights.models.base import atomic, now
from cqa_insights.models.ledger import POST_TYPES
from cqa_insights.review.items import EMPTY_TEXT_FIELDS
from cqa_insights.sync.erasure import clear_event_text, clear_post_text
from cqa_insights.utils.bulk import bulk_delete, bulk_upsert, chunked

PAGE_SIZE = 2000  # posts examined by one call
CURSOR = "pruned"  # the name of the Checkpoint whose value is the last post examined


def prune_text() -> None:
    """Prune the next page of posts, and every other table. A failing step stops no other."""
    cutoff = now() - timedelta(days=get_config().removed_text_days)
    with ExitStack() as steps:  # it runs every callback, last first, and raises their errors
        steps.callback(Draft.objects.expired().delete)
        steps.callback(prune_captured_deletions, cutoff)
        steps.callback(prune_audit_log, cutoff)
        steps.callback(prune_review_items, cutoff)
        for keys in chunked(_get_next_page()):
            steps.callback(prune_vectors, keys, cutoff)
            steps.callback(prune_revisions, keys, cutoff)
            steps.callback(prune_deleted_posts, keys, cutoff)


def prune_deleted_posts(keys: Collection[str], cutoff: datetime) -> None:
    """Blank the posts in `keys` that were deleted, or whose question was, before `cutoff`."""
    unpruned = LedgerPost.objects.filter(key__in=keys, pruned=False)
    threads = dict(unpruned.values_list("key", "thread"))
    on_hold = ReviewItem.objects.filter(held_until__isnull=False).values("post")  # only hidden
    expired = set[str]()
    for chunk in chunked({*threads, *threads.values()}):
        deleted = LedgerPost.objects.filter(key__in=chunk, deleted_at__lt=cutoff)
        expired.update(deleted.exclude(key__in=on_hold).values_list("key", flat=True))
    if expired_keys := [key for key, thread in threads.items() if expired & {key, thread}]:
        with atomic():
            clear_post_text(list(LedgerPost.objects.filter(key__in=expired_keys)), erased=False)


def prune_revisions(keys: Collection[str], cutoff: datetime) -> None:
    """Blank the revisions of the posts in `keys` whose text was replaced before `cutoff`."""
    if expired := [r for r in _get_expired_revisions(keys, cutoff) if any(_get_text(r.event))]:
        with atomic():
            bulk_upsert([row.set_event(clear_event_text(row.event)) for row in expired], ["data"])
            items = ReviewItem.objects.filter(post__in={row.post for row in expired})
            items.update(earlier_text="", earlier_revisions=[], lock_version=F("lock_version") + 1)


def prune_vectors(keys: Collection[str], cutoff: datetime) -> None:
    """Delete the embeddings of text that the ledger no longer has, for the posts in `keys`.

    Training can store one after its text was pruned, so this does not rely on the other steps.
    """
    vectors = Vector.objects.filter(post__in=keys)
    is_blank = Q(post__erased=True) | Q(post__pruned=True)
    superseded = {row.post for row in _get_expired_revisions(keys, cutoff)}
    has_lost_revisions = Q(post__edited_at=None) | Q(post__in=superseded)
    stale = vectors.filter(is_blank | (has_lost_revisions & ~Q(text_key=F("post__text_key"))))
    bulk_delete(Vector, stale.values_list("pk", flat=True))


def prune_review_items(cutoff: datetime) -> None:
    """Blank the text and the undo data of the items that were resolved before `cutoff`."""
    resolved = ReviewItem.objects.filter(decided_at__lt=cutoff, due_at=None)
    blank = {**EMPTY_TEXT_FIELDS, "undo_data": {}}
    resolved.exclude(**blank).update(**blank, lock_version=F("lock_version") + 1)


def prune_audit_log(cutoff: datetime) -> None:
    """Blank the text of the posts that were irreversibly removed before `cutoff`."""
    AuditEntry.objects.filter(at__lt=cutoff).exclude(text="").update(text="")


def prune_captured_deletions(cutoff: datetime) -> None:
    """Blank the posts that were hard-deleted before `cutoff`, and that no worker has read since."""
    for change in ChangeRecord.objects.filter(at__lt=cutoff).exclude(data="").iterator():
        data = ChangeRecord.serialize_events(map(clear_event_text, change.events))
        if data != change.data:
            ChangeRecord.objects.filter(pk=change.pk).update(data=data)


def _get_next_page() -> list[str]:
    """Return the next post keys. The cursor advances first, so a bad row blocks no later page."""
    remaining = LedgerPost.objects.filter(key__gt=Checkpoint.objects.get_value(CURSOR))
    keys = list(remaining.order_by("key").values_list("key", flat=True)[:PAGE_SIZE])
    Checkpoint.objects.set_value(CURSOR, keys[-1] if len(keys) == PAGE_SIZE else "")
    return keys


def _get_expired_revisions(keys: Collection[str], cutoff: datetime) -> list[LedgerEvent]:
    """Return each post's revisions before its last change of text that precedes `cutoff`."""
    edited = LedgerPost.objects.filter(key__in=keys, edited_at__isnull=False, posted_at__lt=cutoff)
    rows = LedgerEvent.objects.filter(
        post__in=list(edited.values_list("key", flat=True)),
        type__in=(*POST_TYPES, "edit"),
        at__lt=cutoff,
    )
    by_post = defaultdict(list)
    for row in rows.order_by("at", "pk"):
        by_post[row.post].append(row)
    for revisions in by_post.values():
        text = _get_text(revisions[-1].event)
        while revisions and _get_text(revisions[-1].event) == text:  # as after a change of topics
            revisions.pop()
    return [row for revisions in by_post.values() for row in revisions]


def _get_text(event: Event) -> tuple[str, str]:
    return getattr(event, "title", ""), getattr(event, "body", "")
