from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from cqa_insights.models import LedgerThread, QuestionInsight
from cqa_insights.workers import backfill


class Command(BaseCommand):
    help = "Read and score the forum's existing threads. If it is stopped, run it again to resume."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--again", action="store_true", help="Also read and score those that are done."
        )

    def handle(self, *, again: bool, verbosity: int, **options: Any) -> None:
        if again:
            LedgerThread.objects.update(stage=LedgerThread.Stage.UNREAD)
        backfill.sync_all_threads(progress=verbosity > 0)
        backfill.score_all_threads(progress=verbosity > 0)
        if verbosity:
            self.stdout.write(f"Threads scored: {QuestionInsight.objects.count():,}.")
        failing = LedgerThread.objects.exclude(error="")
        if failing:
            causes = "".join(f"\n  {thread.key}: {thread.error}" for thread in failing[:10])
            raise CommandError(f"Threads that cannot be scored: {failing.count():,}.{causes}")
