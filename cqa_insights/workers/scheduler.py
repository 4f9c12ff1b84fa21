"""Selects a worker's next batch. Each `process_*_batch` function returns whether it found work.

By priority: drafts, changed threads, due forecasts, then the backfill. The backfill reads every
thread before it scores any, because a score depends on the facts of earlier threads.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from django.db import DatabaseError
from django.db.models import Q, QuerySet

from cqa_insights.models import ChangeRecord, Checkpoint, Draft, LedgerThread
from cqa_insights.models.base import now
from cqa_insights.models.operations import format_error
from cqa_insights.workers.batches import run_batch
from cqa_insights.workers.leases import get_active_leases

if TYPE_CHECKING:
    from cqa_insights.workers.pipeline import Pipeline

Stage = LedgerThread.Stage

LIVE_BATCH_SIZE = 20
BACKFILL_BATCH_SIZE = 100


def run_until_idle(process_batch: Callable[[], bool], timeout: float = float("inf")) -> bool:
    """Call `process_batch` until it finds no work or `timeout` expires. Return if any was found."""
    deadline, has_worked = time.monotonic() + timeout, False
    while time.monotonic() < deadline and process_batch():
        has_worked = True
    return has_worked


def process_next_batch(cooldown: float = 0) -> bool:
    return (
        process_changed_batch(cooldown)
        or process_due_batch()
        or process_unread_batch()
        or process_unscored_batch()
    )


def process_pending_drafts() -> None:
    if Draft.objects.exists():
        from cqa_insights.inference import process_drafts

        process_drafts()


def process_changed_batch(cooldown: float = 0) -> bool:
    """Process drafts, then the oldest changed threads, which stay leased for `cooldown` seconds."""
    process_pending_drafts()
    postponed = LedgerThread.objects.filter(retry_at__gt=now()).values("key")
    leased = get_active_leases().values("name")
    changes = ChangeRecord.objects.exclude(thread__in=leased).exclude(thread__in=postponed)
    oldest = changes.order_by("pk").values_list("thread", flat=True)[: 50 * LIVE_BATCH_SIZE]
    if keys := list(dict.fromkeys(oldest))[:LIVE_BATCH_SIZE]:
        run_batch(_load_pipeline().refresh_threads, keys, cooldown)
    return bool(keys)


def process_due_batch() -> bool:
    due = LedgerThread.objects.filter(due_at__lte=now()).order_by("due_at")
    if keys := _get_available_keys(due, LIVE_BATCH_SIZE):
        force_search = not get_unread_threads().exists()  # else the similarity index is incomplete
        run_batch(partial(_load_pipeline().rescore_threads, force_search=force_search), keys)
    return bool(keys)


def process_unread_batch() -> bool:
    unread = LedgerThread.objects.filter(stage=Stage.UNREAD).order_by("found_at")
    if keys := _get_available_keys(unread, BACKFILL_BATCH_SIZE):
        run_batch(_load_pipeline().ingest_threads, keys)
    return bool(keys)


def process_unscored_batch() -> bool:
    if get_unread_threads().exists():
        return False
    unscored = LedgerThread.objects.filter(stage=Stage.UNSCORED).order_by("-asked_at")
    if keys := _get_available_keys(unscored, BACKFILL_BATCH_SIZE):
        run_batch(_load_pipeline().finish_backfill, keys)
    return bool(keys)


def get_pending_backfill_threads() -> QuerySet[LedgerThread]:
    """Return the threads that the backfill has not finished, except those that have an error."""
    return LedgerThread.objects.filter(stage__in=(Stage.UNREAD, Stage.UNSCORED), error="")


def get_unread_threads() -> QuerySet[LedgerThread]:
    return get_pending_backfill_threads().filter(stage=Stage.UNREAD)


def _get_available_keys(threads: QuerySet[LedgerThread], limit: int) -> list[str]:
    """Return up to `limit` keys of `threads` that are neither leased nor waiting for a retry."""
    ready = threads.filter(Q(retry_at=None) | Q(retry_at__lte=now()))
    available = ready.exclude(key__in=get_active_leases().values("name"))
    return list(available.values_list("key", flat=True)[:limit])


def _load_pipeline() -> "Pipeline":
    """Import torch and load the live model. Record a failure for `cqa_status`, not on a thread."""
    try:
        from cqa_insights.inference import load_live_model
        from cqa_insights.workers.pipeline import Pipeline

        model = load_live_model()
    except DatabaseError:
        raise
    except Exception as error:
        Checkpoint.objects.set_value(Checkpoint.SCORING_ERROR, format_error(error))
        raise
    Checkpoint.objects.clear(Checkpoint.SCORING_ERROR)
    return Pipeline(model)
