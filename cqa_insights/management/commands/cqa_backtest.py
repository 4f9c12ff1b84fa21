from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandError

from cqa_insights.history.text import sanitize_text
from cqa_insights.management import offline


class Command(offline.HistoryCommand):
    help = "Train on a history's past and predict what followed. Needs no database or broker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--probes", type=Path, help="what to predict, in place of a report")
        parser.add_argument("--out", type=Path, help="where to write; by default, backtest.html")
        parser.add_argument("--bundle", type=Path, help="also write the trained bundle here")

    def handle(self, *args: Any, **options: Any) -> None:
        history, probe_path, out = options["history"], options["probes"], options["out"]
        if probe_path and not (options["train_until"] and out):
            raise CommandError("--probes needs --train-until and --out")
        out, progress = out or Path("backtest.html"), options["verbosity"] > 0
        offline.check_outputs([out, options["bundle"]], [history, probe_path])
        threads, cutoff = offline.read_threads(options, needs_test_set=not probe_path)

        from cqa_insights.evaluation.backtest import answer_probes, read_probes, train_before
        from cqa_insights.evaluation.backtest_report import build_report
        from cqa_insights.evaluation.rendering import render_html
        from cqa_insights.evaluation.split import TemporalSplit

        with offline.as_command_error():
            probes = read_probes(probe_path, threads) if probe_path else []
        split = TemporalSplit.from_threads(threads, offline.open_sources(threads, options), cutoff)
        bundle = train_before(threads, split.cutoff, split.sources, progress=progress)
        if options["bundle"]:
            options["bundle"].write_bytes(bundle.to_bytes())
        if probe_path:
            answers = list(answer_probes(bundle, probes, split.sources, progress=progress))
            out.write_bytes(msgspec.json.Encoder().encode_lines(answers))
        else:
            report = build_report(sanitize_text(history.name), split, bundle, progress=progress)
            out.write_text(render_html(report), "utf-8")
            self.stdout.write(f"{report.format_summary()}\n\nThe report is in {out}")
