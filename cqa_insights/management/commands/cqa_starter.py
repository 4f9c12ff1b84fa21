from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from cqa_insights.conf import get_config
from cqa_insights.history.reading import HistoryError


class Command(BaseCommand):
    help = "Build a starter bundle from a directory of Stack Exchange dumps and spam.jsonl.gz."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path)
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--encoder", help="a Hub name or a directory; by default, the site's")

    def handle(self, *args: Any, directory: Path, out: Path, **options: Any) -> None:
        from cqa_insights.evaluation.offline import open_vector_cache
        from cqa_insights.evaluation.pretraining import build_starter, read_site_examples, read_spam
        from cqa_insights.ml.heads.report import InsufficientDataError

        encoder = options["encoder"] or get_config().encoder_name
        cache = open_vector_cache(encoder, progress=options["verbosity"] > 0)
        try:
            spam = read_spam(directory / "spam.jsonl.gz")
            dumps = sorted(directory.glob("*.7z"))
            sites = {dump.stem: read_site_examples(dump, cache) for dump in dumps}
            size = out.write_bytes(build_starter(sites, spam, encoder).to_bytes())
        except (HistoryError, OSError) as error:
            raise CommandError(error) from None
        except InsufficientDataError:
            raise CommandError(f"the .7z dumps in {directory} have too few outcomes") from None
        self.stdout.write(f"Wrote {out}: {size / 1e6:.1f} MB, from {len(sites)} sites.")
