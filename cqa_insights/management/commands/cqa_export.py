from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from cqa_insights.history.jsonl import write_sorted_events
from cqa_insights.sync import export
from cqa_insights.sync.public_history import PublicHistoryFilter


class Command(BaseCommand):
    help = "Write the public areas of the ledger as a history file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="It is gzipped if its name ends in .gz.")
        parser.add_argument(
            "--include-private",
            action="store_true",
            help="Add private areas, deleted and superseded text, and free-text reasons.",
        )
        parser.add_argument(
            "--pseudonymise",
            action="store_true",
            help="Give authors and posts new ids, and always omit free-text reasons. "
            "Names inside the text stay.",
        )

    def handle(
        self, *, path: Path, include_private: bool, pseudonymise: bool, **options: Any
    ) -> None:
        events, omitted_count = export.iter_events(), 0
        if not include_private:
            public = PublicHistoryFilter()
            events, omitted_count = public.filter_events(events), public.omitted_thread_count
        if pseudonymise or not include_private:
            events = export.drop_free_text_reasons(events)
        if pseudonymise:
            events = export.pseudonymise_events(events)
        try:
            count = write_sorted_events(events, path)
        except OSError as error:
            raise CommandError(f"{path} cannot be written: {error.strerror}.") from error
        if options["verbosity"]:
            self.stdout.write(f"Events written to {path}: {count:,}.")
            if omitted_count:
                self.stdout.write(
                    f"Private threads omitted: {omitted_count:,}. --include-private adds them."
                )
            elif not count:
                self.stdout.write("Run cqa_backfill first, to read the forum.")
