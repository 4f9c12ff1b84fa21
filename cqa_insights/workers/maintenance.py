"""Periodic maintenance, which the sweep and the training run call."""

import re
from datetime import timedelta

from cqa_insights.conf import get_config
from cqa_insights.history.events import PostKind
from cqa_insights.history.text import get_plain_text
from cqa_insights.ml.predictions import FEATURE_VERSION
from cqa_insights.ml.pretrained.names import ENGLISH, MULTILINGUAL
from cqa_insights.models import (
    ChangeRecord,
    Checkpoint,
    Lease,
    LedgerPost,
    LedgerThread,
    ModelVersion,
    TrainingRun,
    Vector,
    versions,
)
from cqa_insights.models.base import now
from cqa_insights.utils.bulk import bulk_delete
from cqa_insights.workers.leases import get_active_leases

Stage = LedgerThread.Stage

TRAINING_RUN_RETENTION = timedelta(days=400)
LANGUAGE_SAMPLE_SIZE = 200
# Common in English, and rare in other languages.
ENGLISH_WORDS = re.compile(
    r"\b(the|and|with|that|this|what|how|why|have|from|you|for|not|are|does|can|there|it|when)\b",
    re.IGNORECASE,
)


def invalidate_stale_threads() -> None:
    """Rescore active threads after a model change, and reread all after a feature change."""
    version, threads = versions.get_live_version(), LedgerThread.objects.all()
    encoder = version.card_data["encoder"] if version else get_config().encoder_name
    active_threads = threads.filter(stage=Stage.DONE, due_at__isnull=False)
    for checkpoint, value, stale_threads, stage in (
        (Checkpoint.FEATURES, f"{encoder} {FEATURE_VERSION}", threads, Stage.UNREAD),
        (Checkpoint.VERSION, str(version or "starter"), active_threads, Stage.UNSCORED),
    ):
        if (previous_value := Checkpoint.objects.get_value(checkpoint)) != value:
            if previous_value:
                stale_threads.update(stage=stage)
            Checkpoint.objects.set_value(checkpoint, value)


def recover_from_crashes() -> None:
    """Clear the leases, failure counts and training runs that dead workers left."""
    Lease.objects.filter(until__lt=now()).delete()
    # A worker that died after its last write left a failure count, and no work that resets it.
    orphaned = (
        LedgerThread.objects.filter(failures__gt=0, stage=Stage.DONE)
        .exclude(key__in=get_active_leases().values("name"))
        .exclude(key__in=ChangeRecord.objects.values("thread"))
    )
    keys = orphaned.values_list("key", flat=True)
    ChangeRecord.objects.bulk_create(ChangeRecord(thread=key) for key in keys)
    running = TrainingRun.objects.filter(outcome=TrainingRun.Outcome.RUNNING)
    run_ids = list(running.values_list("pk", flat=True))
    if run_ids and not get_active_leases().filter(name=TrainingRun.LEASE_NAME).exists():
        error = "The worker died. It may have run out of memory."
        running.filter(pk__in=run_ids).update(
            outcome=TrainingRun.Outcome.FAILED, finished_at=now(), error=error
        )


def prune_model_data() -> None:
    """Delete old versions and training runs, and the embeddings that no remaining version uses."""
    versions.prune_versions()
    TrainingRun.objects.filter(started_at__lt=now() - TRAINING_RUN_RETENTION).delete()
    encoders = {version.card_data["encoder"] for version in ModelVersion.objects.all()}
    encoders.add(get_config().encoder_name)
    stale = Vector.objects.exclude(encoder__in=map(Vector.get_encoder_id, encoders))
    bulk_delete(Vector, stale.values_list("pk", flat=True))


def check_language() -> None:
    """Store a warning for `cqa_status` if the English encoder is used on a non-English forum."""
    newest = LedgerPost.objects.filter(kind=PostKind.QUESTION, deleted=False).order_by("-posted_at")
    texts = [get_plain_text(post.as_post()).full for post in newest[:LANGUAGE_SAMPLE_SIZE]]
    texts = [text for text in texts if len(text.encode()) >= 80]
    non_english_count = sum(not ENGLISH_WORDS.search(text) for text in texts)
    is_non_english = len(texts) >= 10 and non_english_count > len(texts) / 2
    if is_non_english and get_config().encoder_name == ENGLISH:
        Checkpoint.objects.set_value(Checkpoint.LANGUAGE_WARNING, MULTILINGUAL)
    else:
        Checkpoint.objects.clear(Checkpoint.LANGUAGE_WARNING)
