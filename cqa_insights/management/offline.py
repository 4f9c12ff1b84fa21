"""Parse the options of the commands that read a history file, with no database or broker."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from sqlite3 import DatabaseError
from typing import TYPE_CHECKING, Any

from django.core.management.base import BaseCommand, CommandError

from cqa_insights.conf import get_config
from cqa_insights.history.jsonl import parse_time
from cqa_insights.history.reading import HistoryError, read_history
from cqa_insights.history.threads import Thread, group_threads

if TYPE_CHECKING:
    from cqa_insights.ml.sources import FeatureSources


class HistoryCommand(BaseCommand):
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("history", type=Path, help="a history file or a Stack Exchange dump")
        parser.add_argument(
            "--train-until",
            help="learn from events before this; by default, the newest fifth is tested",
        )
        parser.add_argument("--encoder", help="a Hub name or a directory; by default, the site's")
        parser.add_argument("--cache", type=Path, help="where to keep vectors between runs")


@contextmanager
def as_command_error(prefix: str = "", *errors: type[Exception]) -> Iterator[None]:
    """Convert input errors, and `errors`, to a `CommandError` that starts with `prefix`."""
    expected: tuple[type[Exception], ...] = (HistoryError, ValueError, *errors)
    try:
        yield
    except expected as error:
        raise CommandError(f"{prefix}: {error}" if prefix else error) from None


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Fail before training if one of `outputs` is unwritable, repeated or among `inputs`."""
    used_paths = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        with as_command_error(f"{path} cannot be written", OSError):
            if path.resolve() in used_paths:
                raise ValueError("this run already reads or writes that file")
            used_paths.add(path.resolve())
            existed = path.exists()
            path.open("ab").close()
            if not existed:
                path.resolve().unlink()


def read_threads(
    options: dict[str, Any], *, needs_test_set: bool
) -> tuple[list[Thread], datetime | None]:
    """Return the threads and the cutoff. With `needs_test_set`, a question must follow it."""
    with as_command_error():
        cutoff = None if options["train_until"] is None else parse_time(options["train_until"])
        threads = group_threads(read_history(options["history"]))
    if needs_test_set and cutoff and cutoff > (newest := threads[-1].question.at):
        raise CommandError(
            f"--train-until leaves nothing to test: the newest question is of {newest.isoformat()}"
        )
    return threads, cutoff


def open_sources(threads: list[Thread], options: dict[str, Any]) -> "FeatureSources":
    from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
    from cqa_insights.ml.devices import set_device

    name = options["encoder"] or get_config().encoder_name
    message = "The vector cache cannot be opened; choose --cache"
    with as_command_error(message, OSError, DatabaseError):
        cache = open_vector_cache(name, options["cache"], progress=options["verbosity"] > 0)
    with as_command_error(f"The encoder {name} cannot be loaded", OSError):
        set_device(get_config().device)
        cache.encoder.load()
    return build_offline_sources(threads, cache)
