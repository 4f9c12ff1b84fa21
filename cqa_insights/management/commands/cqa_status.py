from argparse import ArgumentParser
from datetime import datetime
from typing import Any

import msgspec
from django.core.management import BaseCommand, CommandError

from cqa_insights.insights.health import HealthReport, check_health


class Command(BaseCommand):
    help = "Say whether all is well. On trouble, name the fix and exit with status 1."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="Print one line of JSON.")

    def handle(self, *, json: bool, **options: Any) -> None:
        health = check_health()
        if json:
            report = {"ok": health.ok, **msgspec.to_builtins(health)}
            self.stdout.write(msgspec.json.encode(report).decode())
        else:
            self._print_report(health)
        if not health.ok:
            raise CommandError("Something needs attention.")

    def _print_report(self, health: HealthReport) -> None:
        last_training_time = _format_time(health.last_training_at)
        lines = {
            "Waiting": f"{health.backlog:,} changed threads, {health.backfill:,} to backfill",
            "Last sweep": _format_time(health.last_sweep_at),
            "Last training": f"{last_training_time} {health.last_training_outcome}",
            "Live model": f"v{health.live_version}" if health.live_version else "the starter",
        }
        for name, value in lines.items():
            self.stdout.write(f"{name + ':':15}{value.strip()}")
        for problem in health.problems:
            level = "Problem" if problem.serious else "Warning"
            self.stdout.write(f"{level}: {problem.message}\n  Fix: {problem.fix}")
        if health.ok:
            self.stdout.write("All is well.")


def _format_time(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S %Z}" if at else "never"
