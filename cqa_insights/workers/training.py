"""Trains on the ledger, and promotes the result if it is better. One run at a time."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from cqa_insights.conf import get_config
from cqa_insights.history.events import PostKind
from cqa_insights.history.threads import Thread
from cqa_insights.models import (
    Checkpoint,
    LedgerEvent,
    LedgerPost,
    LedgerThread,
    ModelVersion,
    TrainingRun,
    versions,
)
from cqa_insights.models.base import now
from cqa_insights.models.operations import format_error
from cqa_insights.review.labels import get_pending_posts
from cqa_insights.utils.bulk import chunked
from cqa_insights.workers import maintenance
from cqa_insights.workers.leases import LeaseManager, acquire_leases
from cqa_insights.workers.scheduler import BACKFILL_BATCH_SIZE, get_unread_threads

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle
    from cqa_insights.ml.sources import FeatureSources

logger = logging.getLogger(__name__)

Outcome = TrainingRun.Outcome

MIN_NIGHTLY_INTERVAL = timedelta(hours=12)
RETRY_DELAY = timedelta(hours=2)  # after a failure; longer than Redis's visibility timeout
# These bound the memory of training on a forum whose threads are long.
MAX_POSTS = 300_000
MAX_EVENTS = 3_000_000


def is_training_due(interval: timedelta) -> bool:
    """Return whether `interval` has passed since the last run, and no backfill is still reading."""
    if get_unread_threads()[BACKFILL_BATCH_SIZE:].exists():  # a busy forum always has a few
        return False
    last_run = TrainingRun.objects.order_by("started_at").last()
    delay = RETRY_DELAY if last_run and last_run.outcome == Outcome.FAILED else interval
    return not last_run or last_run.started_at < now() - delay


def run_training(interval: timedelta | None = None, progress: bool = False) -> TrainingRun | None:
    """Train, and return the run. Return None if one is in progress or `interval` has not passed."""
    maintenance.invalidate_stale_threads()  # after an upgrade, no sweep may have run yet
    with acquire_leases([TrainingRun.LEASE_NAME]) as leases:
        if not leases.names or (interval and not is_training_due(interval)):
            return None
        run = TrainingRun.objects.create()
        try:
            with _limit_time(get_config().training_seconds):
                _train_and_promote(run, leases, progress)
        except Exception as error:
            logger.exception("Training failed, so the live model stays.")
            run.outcome, run.version, run.error = Outcome.FAILED, None, format_error(error)
            run.finished_at = now()
            run.save()
        maintenance.prune_model_data()
        maintenance.check_language()
    return run


def _train_and_promote(run: TrainingRun, leases: LeaseManager, progress: bool) -> None:
    bundle = _train_candidate(run, progress) if LedgerEvent.objects.exists() else None
    weights = bundle.to_bytes() if bundle else b""
    with leases.atomic_write():
        run.outcome, run.finished_at = Outcome.PROMOTED if bundle else Outcome.KEPT, now()
        if bundle:
            version = versions.store_version(bundle.card, weights)
            versions.promote_version(version)
            run.version = version.pk
        Checkpoint.objects.clear(Checkpoint.BUNDLE_ERROR)
        run.save()


def _train_candidate(run: TrainingRun, progress: bool) -> "Bundle | None":
    """Return the bundle to promote, or None to keep the live one."""
    from cqa_insights.inference import serving
    from cqa_insights.ml.training import MAX_THREADS, train

    newest = LedgerThread.objects.filter(asked_at__lte=run.started_at).order_by("-asked_at")
    keys = list(newest.values_list("key", flat=True)[:MAX_THREADS])
    threads = sorted(_load_threads(keys), key=lambda t: (t.question.at, t.question.id))
    run.threads = len(threads)

    model, live_version = serving.load_live_model(), versions.get_live_version()
    rolled_back_at, encoder = versions.get_rollback_time(), get_config().encoder_name
    if model.version and _is_encoder_rolled_back(model.version, encoder, rolled_back_at):
        encoder = model.bundle.card.encoder
    has_new_encoder = live_version is not None and live_version.card_data["encoder"] != encoder
    sources = serving.get_sources(encoder)
    serving.unload_encoder(encoder)  # training mostly reads stored embeddings, and needs the memory
    bundle = train(
        threads,
        run.started_at,
        sources,
        model.bundle,
        rolled_back_at=rolled_back_at,
        pending=set(get_pending_posts().values_list("key", flat=True)),
        progress=progress,
    )
    revision = serving.get_encoder_revision(encoder)
    bundle = replace(bundle, card=replace(bundle.card, encoder_revision=revision))
    run.verdict_data = msgspec.to_builtins(bundle.card.verdicts)
    if has_new_encoder:
        _encode_questions(sources)
    if versions.get_live_version() != live_version:  # `bundle` may contain a rolled-back head
        raise versions.VersionError("The live model was changed during training.")
    has_promoted_head = any(verdict.promoted for verdict in bundle.card.verdicts.values())
    return bundle if has_new_encoder or has_promoted_head else None


def _load_threads(keys: list[str]) -> Iterator[Thread]:
    """Yield the threads of `keys` in order, up to `MAX_POSTS` and `MAX_EVENTS`."""
    post_count = event_count = 0
    for chunk in chunked(keys, 100):
        threads = LedgerEvent.objects.load_threads(chunk)
        for thread in filter(None, map(threads.get, chunk)):
            yield thread
            post_count += 1 + len(thread.answers)
            event_count += len(thread.events)
            if post_count >= MAX_POSTS or event_count >= MAX_EVENTS:
                return


def _is_encoder_rolled_back(live_id: int, encoder: str, rolled_back_at: datetime | None) -> bool:
    """Return whether version `live_id` was restored in place of a version that uses `encoder`."""
    newer = ModelVersion.objects.filter(pk__gt=live_id, card_data__encoder=encoder)
    return bool(rolled_back_at) and newer.filter(created_at__lte=rolled_back_at).exists()


def _encode_questions(sources: "FeatureSources") -> None:
    """Encode the newest questions, so that the new encoder's similarity index starts complete."""
    from cqa_insights.inference.similar import MAX_INDEXED_QUESTIONS

    questions = LedgerPost.objects.filter(kind=PostKind.QUESTION).order_by("-posted_at")
    for chunk in chunked(questions.values_list("key", flat=True)[:MAX_INDEXED_QUESTIONS]):
        rows = LedgerPost.objects.filter(key__in=chunk)
        sources.get_embeddings([row.as_post() for row in rows])


@contextmanager
def _limit_time(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` after `seconds`. This needs signals, and so the main thread."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGALRM"):
        yield
        return

    def raise_timeout(*args: object) -> None:
        raise TimeoutError(f"Training took over {seconds:g} seconds (TRAINING_SECONDS).")

    previous_handler = signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)
