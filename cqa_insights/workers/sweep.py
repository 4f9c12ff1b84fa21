"""The steps that run each minute, and the range of threads that each sweep covers."""

from collections.abc import Callable

from cqa_insights import privacy, review, sync
from cqa_insights.conf import get_config
from cqa_insights.models import Checkpoint, LedgerThread
from cqa_insights.models.operations import format_error
from cqa_insights.workers import maintenance, retention
from cqa_insights.workers.errors import collect_error
from cqa_insights.workers.leases import acquire_leases

MAX_PAGE_COUNT = 20  # pages of the forum's thread list in one sweep
NEWEST_THREAD_COUNT = 100  # compared in every sweep


def run_sweep() -> None:
    """Run every step, even if others fail, and then raise their errors as a group."""
    steps: list[Callable[[], object]] = [
        privacy.repeat_pending_erasures,
        review.run_due_actions,
        maintenance.recover_from_crashes,
        maintenance.invalidate_stale_threads,
        _discover_next_threads,
        _compare_next_threads,
    ]
    errors: list[Exception] = []
    with collect_error(errors):
        prune_text()
    with acquire_leases(["sweep"]) as leases:
        for step in steps if leases.names else ():
            with collect_error(errors):
                step()
    if errors:
        Checkpoint.objects.set_value(Checkpoint.SWEEP_ERROR, "; ".join(map(format_error, errors)))
        raise ExceptionGroup("The sweep did not finish.", errors)
    if leases.names:
        Checkpoint.objects.clear(Checkpoint.SWEEP_ERROR)


def prune_text() -> None:
    """Prune expired text under a separate lease, so that a stalled sweep does not delay it."""
    with acquire_leases(["prune"]) as leases:
        if leases.names:
            retention.prune_text()


def _discover_next_threads() -> None:
    """List the forum's newest page, and the pages after the stored cursor."""
    cursor = Checkpoint.objects.get_value(Checkpoint.LISTED)
    if cursor:
        sync.discover_threads("")
    for _ in range(MAX_PAGE_COUNT):
        if not (cursor := sync.discover_threads(cursor)):
            break
    Checkpoint.objects.set_value(Checkpoint.LISTED, cursor)


def _compare_next_threads() -> None:
    """Compare the newest threads, and the `SWEEP_THREADS` after the stored cursor."""
    keys = LedgerThread.objects.values_list("key", flat=True)
    newest = keys.exclude(asked_at=None).order_by("-asked_at")[:NEWEST_THREAD_COUNT]
    page_size, cursor = get_config().sweep_threads, Checkpoint.objects.get_value(Checkpoint.SWEPT)
    page = list(keys.filter(key__gt=cursor).order_by("key")[:page_size])
    sync.detect_changes(list(dict.fromkeys([*newest, *page])))
    Checkpoint.objects.set_value(Checkpoint.SWEPT, page[-1] if len(page) == page_size else "")
