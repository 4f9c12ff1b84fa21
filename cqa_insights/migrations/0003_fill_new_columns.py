"""Fill the columns that 0002 added. It imports no application code, which later releases change."""

import json
from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q

BATCH_SIZE = 500
NEUTRAL_REASONS = {"archived", "cascade", "erased", "merged", "solved", "unknown"}
STAGE_UNREAD = 1


def get_rows(apps: Any, schema_editor: Any, model_name: str) -> Any:
    return apps.get_model("cqa_insights", model_name).objects.using(schema_editor.connection.alias)


def iter_batches(rows: Any) -> Iterator[list[Any]]:
    """Yield the queryset `rows` in primary key order, `BATCH_SIZE` rows at a time."""
    remaining = rows = rows.order_by("pk")
    while batch := list(remaining[:BATCH_SIZE]):
        yield batch
        remaining = rows.filter(pk__gt=batch[-1].pk)


def update_in_batches(rows: Any, **values: Any) -> None:
    for batch in iter_batches(rows.only("pk")):
        rows.filter(pk__in=[row.pk for row in batch]).update(**values)


def fill_post_kinds(apps: Any, schema_editor: Any) -> None:
    posts = get_rows(apps, schema_editor, "LedgerPost")
    update_in_batches(posts.filter(is_question=True), kind="question")


def fill_question_flags(apps: Any, schema_editor: Any) -> None:
    posts = get_rows(apps, schema_editor, "LedgerPost")
    update_in_batches(posts.filter(kind="question"), is_question=True)


def fill_review_items(apps: Any, schema_editor: Any) -> None:
    """Give decisions their ids, holds their start time, and pending deletions their text."""
    items = get_rows(apps, schema_editor, "ReviewItem")
    for batch in iter_batches(items.filter(decided_at__isnull=False).only("decided_at")):
        for item in batch:  # API clients and closed reports identify a decision by its timestamp
            item.decision = str(item.decided_at.timestamp())
        items.bulk_update(batch, ["decision"])

    for batch in iter_batches(items.filter(held_until__isnull=False)):
        for item in batch:
            entry = item.entries.filter(event="hold").order_by("pk").last()
            item.hold_data = {"checked_at": (entry.at if entry else item.flagged_at).isoformat()}
        items.bulk_update(batch, ["hold_data"])

    for batch in iter_batches(items.filter(due_at__isnull=False)):
        for item in batch:
            text = "\n".join(filter(None, (item.title, item.text)))
            item.entries.filter(event="remove", at__gte=item.decided_at).update(text=text)


def fill_post_labels(apps: Any, schema_editor: Any) -> None:
    """Label the posts that are closed, deleted or in a deleted thread. The rest stay "kept"."""
    threads, posts, events, items = (
        get_rows(apps, schema_editor, name)
        for name in ("LedgerThread", "LedgerPost", "LedgerEvent", "ReviewItem")
    )
    affected = posts.annotate(
        is_thread_deleted=Exists(posts.filter(key=OuterRef("thread"), deleted=True))
    ).filter(Q(closed=True) | Q(deleted=True) | Q(is_thread_deleted=True))
    for batch in iter_batches(affected.only("thread", "approved", "removed_at")):
        keys = [post.key for post in batch]
        removals = read_removals(events, keys)
        decided = items.filter(post__in=keys, state="removed").exclude(reason="")
        decided_keys = set(decided.values_list("post", flat=True))
        for post in batch:
            post.label = compute_label(post, **removals[post.key])
            if post.label != "removed" and (post.removed_at or post.key in decided_keys):
                # Version 1 misread the reason. The next sync corrects the events and facts.
                threads.filter(key=post.thread_id).update(stage=STAGE_UNREAD)
                if post.key not in decided_keys:
                    post.removed_at = None
                elif post.removed_at:
                    post.label = "removed"
        posts.bulk_update(batch, ["label", "removed_at"], batch_size=100)


def read_removals(events: Any, keys: list[str]) -> dict[str, dict[str, Any]]:
    """Return the "close" and "delete" events in effect for each post in `keys`, or None."""
    removals: dict[str, dict[str, Any]] = {key: {"close": None, "delete": None} for key in keys}
    reversed_types = {"reopen": "close", "restore": "delete"}
    rows = events.filter(post__in=keys, type__in=["close", "delete", *reversed_types])
    for key, event_type, data in rows.order_by("at", "pk").values_list("post", "type", "data"):
        if event_type in reversed_types:
            removals[key][reversed_types[event_type]] = None
        else:
            event = json.loads(data)
            event["reason"] = event.get("reason", "").strip().casefold()
            removals[key][event_type] = event
    return removals


def compute_label(post: Any, close: Any, delete: Any) -> str:
    """Apply a frozen copy of the rule in `history.labels.get_label`."""
    for event in (close, delete):
        if event and event.get("by") != "author" and event["reason"] not in NEUTRAL_REASONS:
            return "removed"
    if delete or (close and close["reason"] == "unknown"):
        return "unknown"
    return "unknown" if post.is_thread_deleted and not post.approved else "kept"


class Migration(migrations.Migration):
    dependencies = [("cqa_insights", "0002_add_and_rename_columns")]

    # A database router uses the hints to choose the databases on which to run each step.
    operations = [
        migrations.RunPython(forward, reverse, hints={"model_name": model_name})
        for model_name, forward, reverse in [
            ("ledgerpost", fill_post_kinds, fill_question_flags),
            ("ledgerpost", fill_post_labels, migrations.RunPython.noop),
            ("reviewitem", fill_review_items, migrations.RunPython.noop),
        ]
    ]
