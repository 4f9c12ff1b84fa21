"""Erase and export the queue's data on one user."""

from collections.abc import Collection
from typing import Any

import msgspec
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import F, Q

from cqa_insights.forums import get_forum
from cqa_insights.models import AuditEntry, LedgerPost, ReviewItem, Subscription
from cqa_insights.models.base import atomic
from cqa_insights.review.items import EMPTY_TEXT_FIELDS, lock_item
from cqa_insights.utils.bulk import chunked

NEXT_VERSION = F("lock_version") + 1
# The JSON column, and the key in it, of each stored `removals.Snapshot`.
SNAPSHOT_PATHS = {"undo_data": "action", "hold_data": "snapshot"}


def erase_user(author: str, posts: Collection[str] = ()) -> None:
    """Erase `author`, as a moderator and as the author of `posts`. No item changes its state.

    If the ledger assigns a post to another account, its item gets that author and keeps its text.
    """
    if not author:
        return
    with atomic():
        authored = ReviewItem.objects.filter(author=author).values_list("post", flat=True)
        for keys in chunked({*posts, *authored}):
            _erase_items(keys)
        AuditEntry.objects.filter(actor=author).update(actor="", note="")
        decided = ReviewItem.objects.filter(decided_by=author)
        decided.update(decided_by="", reason="", lock_version=NEXT_VERSION)
        claimed = ReviewItem.objects.filter(claimed_until__isnull=False, claimed_by=author)
        claimed.update(claimed_by="", claimed_until=None, lock_version=NEXT_VERSION)
        _erase_snapshot_references(author)
        Subscription.objects.filter(moderator=author).delete()


def export_user(author: str) -> dict[str, Any]:
    """Return the queue's data on `author`, without the identity of moderators or reporters."""
    item_fields = (
        *("post", "title", "text", "earlier_text", "earlier_revisions"),
        *("risk", "reasons", "flagged_at", "state", "action", "reason", "decided_at"),
    )
    logged = AuditEntry.objects.filter(item__author=author).exclude(text="").order_by("pk")
    performed = AuditEntry.objects.filter(actor=author).order_by("pk")
    return {
        "review_items": list(ReviewItem.objects.filter(author=author).values(*item_fields)),
        "logged_text": list(logged.values("at", "item__post", "text")),
        "moderation": list(performed.values("at", "event", "item__post", "action", "note")),
        "digest": Subscription.objects.filter(moderator=author).exists(),
    }


def _erase_items(posts: Collection[str]) -> None:
    """Clear the text and author of the items of `posts`, unless the ledger has them unerased."""
    retained = LedgerPost.objects.filter(key__in=posts, erased=False)
    authors = dict(retained.values_list("key", "author"))
    for author in set(authors.values()):
        keys = [key for key in authors if authors[key] == author]
        ReviewItem.objects.filter(post__in=keys).update(author=author, lock_version=NEXT_VERSION)
    erased = ReviewItem.objects.filter(post__in=set(posts) - authors.keys())
    AuditEntry.objects.filter(item__in=erased).update(note="", text="")
    erased.update(**EMPTY_TEXT_FIELDS, erased=True, author="", reason="", lock_version=NEXT_VERSION)


def _erase_snapshot_references(author: str) -> None:
    """Delete the foreign keys to `author`, such as `deleted_by`, from the stored snapshots."""
    user_model = get_user_model()
    try:
        user_pk = msgspec.to_builtins(user_model._meta.pk.to_python(author), enc_hook=str)
    except ValidationError:  # the adapter's author keys are not primary keys
        return
    names = {
        name
        for model in get_forum().watched()
        for field in model._meta.concrete_fields
        if field.related_model is user_model
        for name in (field.name, field.attname)
    }
    for column, key in SNAPSHOT_PATHS.items():
        lookups = [(f"{column}__{key}__fields_before__{name}", user_pk) for name in names]
        matches = ReviewItem.objects.filter(Q(pk__in=[]) | Q(*lookups, _connector=Q.OR))
        for pk in matches.values_list("pk", flat=True):
            item = lock_item(pk)
            fields = (getattr(item, column).get(key) or {}).get("fields_before", {})
            for name in names:
                if fields.get(name) == user_pk:
                    del fields[name]
            item.save()
