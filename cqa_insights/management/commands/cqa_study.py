from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandError

from cqa_insights.history.text import sanitize_text
from cqa_insights.management import offline

PAPERS = ("wu", "liu", "ghosh")


class Command(offline.HistoryCommand):
    help = "Repeat the experiments of three papers on a history. Needs no database or broker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--out", type=Path, default="study.html", help="the report; its JSON goes beside it"
        )
        parser.add_argument(
            "--paper", action="append", choices=PAPERS, help="only this one; may be repeated"
        )
        parser.add_argument(
            "--learn-from", type=int, default=20_000, help="the maximum training set size"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if not find_spec("matplotlib"):
            raise CommandError("The plots need matplotlib: install this package's [study] extra.")
        if options["learn_from"] < 1:
            raise CommandError("--learn-from must be at least 1")
        history, html_path = options["history"], Path(options["out"])
        json_path = html_path.parent / f"{html_path.stem}.json"
        offline.check_outputs([html_path, json_path], [history])
        threads, cutoff = offline.read_threads(options, needs_test_set=True)

        from cqa_insights.evaluation.rendering import render_html
        from cqa_insights.evaluation.report import Report
        from cqa_insights.evaluation.split import TemporalSplit
        from cqa_insights.evaluation.study import ghosh, liu, wu

        sources = offline.open_sources(threads, options)
        split = TemporalSplit.from_threads(threads, sources, cutoff, options["learn_from"])
        sections = []
        for name, study in zip(PAPERS, (wu, liu, ghosh), strict=True):
            if name in (options["paper"] or PAPERS):
                sections += study.build_sections(split, progress=options["verbosity"] > 0)
        report = Report(f"Study of {sanitize_text(history.name)}", str(split), sections)
        json_path.write_bytes(msgspec.json.format(msgspec.json.encode(report)))
        html_path.write_text(render_html(report), "utf-8")
        summary = report.format_summary()
        self.stdout.write(f"{summary}\n\nThe report is in {html_path} and {json_path}")
