"""Scores a whole forum in this process, sharing the batches with any other workers."""

import time
from collections.abc import Callable

from django.db.models import QuerySet
from tqdm import tqdm

from cqa_insights import sync
from cqa_insights.models import LedgerThread
from cqa_insights.workers import scheduler
from cqa_insights.workers.batches import WORKER_DIED_ERROR
from cqa_insights.workers.maintenance import check_language, invalidate_stale_threads


def sync_all_threads(progress: bool = False) -> None:
    """Copy every thread that the ledger lacks into it, newest first."""
    invalidate_stale_threads()
    cursor = sync.discover_threads("")
    while cursor:
        cursor = sync.discover_threads(cursor)
    failing = LedgerThread.objects.filter(retry_at__isnull=False)
    failing.exclude(error=WORKER_DIED_ERROR).update(retry_at=None, error="")
    unread = scheduler.get_unread_threads()
    _drain_threads("Reading", unread, scheduler.process_unread_batch, progress)
    check_language()


def score_all_threads(progress: bool = False) -> None:
    pending = scheduler.get_pending_backfill_threads()
    _drain_threads("Scoring", pending, scheduler.process_next_batch, progress)
    scheduler.run_until_idle(scheduler.process_next_batch)


def _drain_threads(
    title: str, pending: QuerySet[LedgerThread], process_batch: Callable[[], bool], progress: bool
) -> None:
    """Call `process_batch` until `pending` is empty. With `progress`, display a progress bar."""
    total = pending.count()
    with tqdm(desc=title, total=total, unit=" threads", disable=not (progress and total)) as bar:
        while pending.exists():
            if not process_batch():
                time.sleep(0.5)  # other workers have leased the remaining threads
            if progress:
                bar.update(max(total - pending.count() - bar.n, 0))
