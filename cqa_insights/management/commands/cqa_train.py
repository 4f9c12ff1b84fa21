from typing import Any

from django.core.management import BaseCommand, CommandError

from cqa_insights.ml.predictions import Verdict
from cqa_insights.models import TrainingRun
from cqa_insights.workers import backfill
from cqa_insights.workers.training import run_training

CAUSE_MESSAGES = {
    "better": "promoted, as it is better",
    "not_better": "kept, as the new one is not clearly better",
    "too_few_outcomes": "kept, as it needs more history",
    "new_encoder": "promoted, as the encoder has changed",
    "first_model": "promoted, as it is the first",
}


class Command(BaseCommand):
    help = "Train on the forum's history now, and promote each part of the model that is better."

    def handle(self, *, verbosity: int, **options: Any) -> None:
        from cqa_insights.ml.promotion import MIN_EXAMPLE_COUNT

        backfill.sync_all_threads(progress=verbosity > 0)
        run = run_training(progress=verbosity > 0)
        if run is None:
            raise CommandError("Another training run is under way.")
        if run.outcome == TrainingRun.Outcome.FAILED:
            raise CommandError(f"Training failed, and the live model stays. {run.error}")
        if not verbosity:
            return
        self.stdout.write(f"Threads trained on: {run.threads:,}.")
        for name, verdict in run.verdicts.items():
            cause = CAUSE_MESSAGES[verdict.cause]
            self.stdout.write(f"  {name}: {cause} ({_format_evidence(verdict)})")
        if not run.verdicts:
            self.stdout.write(f"Training needs at least {MIN_EXAMPLE_COUNT} more questions.")
        self.stdout.write(f"v{run.version} is live." if run.version else "The live model stays.")


def _format_evidence(verdict: Verdict) -> str:
    """Return what is missing for a comparison, or else the comparison's metrics."""
    if verdict.loss is None:
        return verdict.format_missing()
    metrics = f"{verdict.metric} {verdict.loss:.4f}"
    if verdict.live_loss is not None:
        metrics += f" against {verdict.live_loss:.4f}, margin {verdict.margin:.4f}"
    return f"{metrics}, {verdict.outcomes:,} outcomes"
