"""Reads a forum's history from a history file or a Stack Exchange dump."""

from pathlib import Path

from cqa_insights.history.dumps.events import read_dump_events, read_duplicate_links
from cqa_insights.history.dumps.tables import is_dump, open_dump
from cqa_insights.history.events import Event, Question
from cqa_insights.history.jsonl import read_events, sort_events
from cqa_insights.history.lines import HistoryError

__all__ = ["HistoryError", "read_duplicates", "read_history"]


def read_history(path: Path | str) -> list[Event]:
    """Return the events of the history at `path` in time order, or raise `HistoryError`."""
    path = Path(path)
    if is_dump(path):
        with open_dump(path) as dump:
            events = sort_events(read_dump_events(dump))
    else:
        events = sort_events(read_events(path))
    if not any(isinstance(event, Question) for event in events):
        raise HistoryError(path, None, "it contains no questions")
    return events


def read_duplicates(path: Path | str) -> list[tuple[str, str]]:
    """Return the (duplicate, original) pairs of question ids in the dump at `path`."""
    with open_dump(Path(path)) as dump:
        return read_duplicate_links(dump)
