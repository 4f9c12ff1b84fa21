"""Passes a batch of leased threads through `sync`, `inference` and `review`. Imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from cqa_insights import inference, review, sync
from cqa_insights.insights.eligibility import ANSWERED_OUTSIDE_QUEUE
from cqa_insights.models import ChangeRecord, LedgerEvent, LedgerThread, QuestionInsight
from cqa_insights.models.base import now
from cqa_insights.utils.bulk import bulk_delete
from cqa_insights.workers.leases import LeaseManager

Stage = LedgerThread.Stage

# A backfill scores its recent threads after this delay, even if it is still reading older ones.
EARLY_SCORING_DELAY = timedelta(minutes=10)
EARLY_SCORING_MAX_AGE = timedelta(days=30)


@dataclass(frozen=True)
class Pipeline:
    """The jobs for `run_batch`. Each calls a stage once, and no stage calls the next."""

    model: inference.LiveModel

    def refresh_threads(self, keys: Sequence[str], leases: LeaseManager) -> None:
        """Take the changed threads in `keys` from the forum to the review queue."""
        changes = list(ChangeRecord.objects.filter(thread__in=keys))
        threads = sync.sync_threads(keys, changes, review.sync_decisions(keys), leases)
        results = inference.score_threads(threads, self.model, leases.atomic_write)
        review.update_queue(results, self.model.bundle.card, self.model.version, self.model.explain)
        _clear_answered_need(keys, leases)
        bulk_delete(ChangeRecord, [change.pk for change in changes])  # later ones stay pending

    def rescore_threads(
        self, keys: Sequence[str], leases: LeaseManager, force_search: bool
    ) -> None:
        """Score the threads in `keys` from the ledger, without reading them from the forum."""
        threads = LedgerEvent.objects.load_threads(keys).values()
        results = inference.score_threads(threads, self.model, leases.atomic_write, force_search)
        review.update_queue(results, self.model.bundle.card, self.model.version, self.model.explain)
        _clear_answered_need(keys, leases)

    def ingest_threads(self, keys: Sequence[str], leases: LeaseManager) -> None:
        """Run the backfill's first pass: sync and encode the threads in `keys`."""
        changes = list(ChangeRecord.objects.filter(thread__in=keys))
        threads = sync.sync_threads(keys, changes, review.sync_decisions(keys), leases)
        inference.encode_threads(threads, self.model)
        rows = LedgerThread.objects.filter(key__in=keys)
        with leases.atomic_write():
            recent = rows.filter(asked_at__gt=now() - EARLY_SCORING_MAX_AGE, due_at=None)
            recent.update(due_at=now() + EARLY_SCORING_DELAY)
            rows.update(stage=Stage.UNSCORED)

    def finish_backfill(self, keys: Sequence[str], leases: LeaseManager) -> None:
        """Run the backfill's second pass: score the threads in `keys`, and mark them as done."""
        self.rescore_threads(keys, leases, force_search=True)
        LedgerThread.objects.filter(key__in=keys, stage=Stage.UNSCORED).update(stage=Stage.DONE)


def _clear_answered_need(keys: Sequence[str], leases: LeaseManager) -> None:
    """Drop answered threads from the index on `need`. Call this after the queue is updated."""
    with leases.atomic_write():
        answered = QuestionInsight.objects.filter(ANSWERED_OUTSIDE_QUEUE, pk__in=keys)
        answered_keys = list(answered.values_list("pk", flat=True))
        QuestionInsight.objects.filter(pk__in=answered_keys).update(need=None)
