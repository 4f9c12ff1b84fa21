from datetime import timedelta
from typing import Any

from django.core.management import BaseCommand, CommandError

from cqa_insights.models import TrainingRun
from cqa_insights.workers import scheduler, sweep
from cqa_insights.workers.errors import collect_error
from cqa_insights.workers.leases import acquire_leases
from cqa_insights.workers.training import is_training_due, run_training

TIME_LIMIT = 300  # seconds; the next run sweeps, and then continues the work
TRAINING_INTERVAL = timedelta(days=1)


class Command(BaseCommand):
    help = "Do whatever is due: prune, sweep, score and train. Run it from cron each minute."

    def handle(self, **options: Any) -> None:
        errors: list[Exception] = []
        should_train = False
        with acquire_leases(["cqa_run"]) as leases:
            if not leases.names:
                sweep.prune_text()  # even if the run that holds the lease never ends
                return
            with collect_error(errors):
                sweep.run_sweep()
            with collect_error(errors):
                # Checked first, so that a process that grows by encoding a backlog does not train.
                should_train = is_training_due(TRAINING_INTERVAL)
            with collect_error(errors):
                scheduler.run_until_idle(scheduler.process_next_batch, TIME_LIMIT)
        # Without the lease, so that later runs continue scoring while this one trains.
        with collect_error(errors):
            run = run_training(TRAINING_INTERVAL) if should_train else None
            if run and run.outcome == TrainingRun.Outcome.FAILED:
                raise CommandError(f"Training failed, and the live model stays. {run.error}")
        if errors:
            raise errors[0] if len(errors) == 1 else ExceptionGroup("Some steps failed.", errors)
