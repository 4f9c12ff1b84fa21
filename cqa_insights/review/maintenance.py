"""The queue's periodic jobs."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta

from cqa_insights.models import ChangeRecord, ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import accuracy, decisions, digest, flagging, holds, thresholds

REPORT_INTERVAL = timedelta(minutes=5)


def run_due_actions() -> None:
    """Run each periodic job that is due. Frequent and concurrent calls are safe."""
    jobs: list[Callable[[], object]] = [decisions.apply_due_actions, holds.expire_holds]
    measured_at = accuracy.load_report().measured_at
    if not measured_at or measured_at < now() - REPORT_INTERVAL:
        jobs += [_refresh_expired_samples, thresholds.update_threshold, accuracy.update_report]
    jobs.append(digest.send_due_digests)
    with ExitStack() as stack:  # runs every callback, last first, even if another raises
        for job in reversed(jobs):
            stack.callback(job)


def _refresh_expired_samples() -> None:
    """Schedule a refresh of the threads whose spot checks are old enough to be withdrawn."""
    threads = ReviewItem.objects.filter(
        state=ReviewItem.State.OPEN,
        source=ReviewItem.Source.SAMPLE,
        flagged_at__lt=now() - flagging.MAX_TEXT_AGE,
    ).values_list("thread", flat=True)
    ChangeRecord.objects.bulk_create(ChangeRecord(thread=thread) for thread in set(threads))
