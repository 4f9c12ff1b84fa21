"""The history file format: JSON Lines, with one event per line."""

import gzip
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from cqa_insights.history import lines
from cqa_insights.history.events import Answer, Event, Post, PostKind, Score, get_post_id
from cqa_insights.history.lines import HistoryError
from cqa_insights.history.text import sanitize_text

MAX_COUNT = 10**12  # the limit of `Score.value` and `Answer.followers`

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_POST_ORDER = {kind: index for index, kind in enumerate(PostKind)}
_EVENT_TYPES = [event_type.__struct_config__.tag for event_type in get_args(Event)]


def read_events(path: Path) -> Iterator[Event]:
    """Yield the events of the file at `path` in file order, or raise `HistoryError`."""
    post_lines: dict[str, int] = {}
    for number, line in lines.read_numbered_lines(path):
        # Concatenated files keep their byte-order marks.
        if line := line.removeprefix("\ufeff").strip():
            try:
                event = _validate_event(_decode_event(line))
            except (ValueError, msgspec.DecodeError) as error:
                raise HistoryError(path, number, str(error)[:300]) from None
            except RecursionError:
                raise HistoryError(path, number, "the JSON is nested too deeply") from None
            if isinstance(event, Post) and post_lines.setdefault(event.id, number) != number:
                cause = f"the id {event.id[:80]!r} was already used on line {post_lines[event.id]}"
                raise HistoryError(path, number, cause)
            yield event


def write_history(events: Iterable[Event], path: Path | str) -> int:
    """Write `events` in time order, gzipped if `path` ends in .gz, and return their count."""
    return write_sorted_events(sort_events(events), path)


def write_sorted_events(events: Iterable[Event], path: Path | str) -> int:
    """Stream sorted `events` to `path` and return their count. The write is atomic, mode 0600."""
    path, count = Path(path), 0
    with TemporaryDirectory(dir=path.parent) as directory:
        temp_path = Path(directory, path.name)
        temp_path.touch(0o600)
        is_gzipped = path.suffix == ".gz"
        with gzip.open(temp_path, "wb", 6) if is_gzipped else temp_path.open("wb") as file:
            for event in events:
                file.write(msgspec.json.encode(event) + b"\n")
                count += 1
        temp_path.replace(path)
    return count


def sort_events(events: Iterable[Event]) -> list[Event]:
    """Sort by time. Ties go to questions, then answers, each by id, then to the input order."""

    def get_sort_key(event: Event) -> tuple[datetime, int, int, str]:
        if isinstance(event, Post):
            return event.at, _POST_ORDER[event.kind], len(event.id), event.id
        return event.at, len(_POST_ORDER), 0, ""

    return sorted(events, key=get_sort_key)


def parse_time(text: str, post: str = "") -> datetime:
    """Parse ISO 8601 `text` with a time zone as UTC, or raise a ValueError that names `post`."""
    try:
        return _convert_to_utc(datetime.fromisoformat(text.strip().upper()), post)
    except ValueError as error:
        if "isoformat" in str(error):
            raise ValueError(f"{text[:80]!r} is not a time such as 2024-05-31T14:00:00Z") from None
        raise


def _convert_to_utc(at: datetime, post: str) -> datetime:
    if at.tzinfo is None:
        raise ValueError(f"the time {at.isoformat()} has no zone; add Z or an offset like +02:00")
    if at.year not in lines.VALID_YEARS:
        raise ValueError(lines.describe_out_of_range(at, post))
    return at.astimezone(UTC)


def _decode_event(line: str) -> Event:
    try:
        return _DECODER.decode(line)
    except (ValueError, msgspec.DecodeError):
        event: Event = msgspec.convert(_parse_lenient_fields(line), Event, strict=False)
        return event


def _parse_lenient_fields(line: str) -> dict[str, Any]:
    """Parse `line`, dropping nulls and normalizing numeric ids and other ISO 8601 formats."""
    try:
        raw = json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise ValueError(f"the line is not one JSON object: {cause}") from None
    if not isinstance(raw, dict):
        raise ValueError("the line is not one JSON object")
    fields = {sanitize_text(key): value for key, value in raw.items() if value is not None}
    if fields.get("type") not in _EVENT_TYPES:
        choices = ", ".join(_EVENT_TYPES)
        raise ValueError(f"`type` must be one of {choices}; not {fields.get('type')!r}")
    for key, value in fields.items():  # `convert` parses the text again for a numeric field
        fields[key] = (
            list(map(_coerce_to_text, value)) if isinstance(value, list) else _coerce_to_text(value)
        )
    if "at" in fields:
        fields["at"] = parse_time(str(fields["at"]), str(fields.get("id", fields.get("post", ""))))
    return fields


def _coerce_to_text(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # pandas writes a column of ids with missing values as floats
    return sanitize_text(str(value)) if type(value) in (str, int) else value


def _validate_event(event: Event) -> Event:
    if isinstance(event, Post) and not event.id:
        raise ValueError("`id` is empty")
    if isinstance(event, Score) and abs(event.value) > MAX_COUNT:
        raise ValueError(f"`value` is beyond the limit of {MAX_COUNT:,}")
    if isinstance(event, Answer) and not 0 <= (event.followers or 0) <= MAX_COUNT:
        raise ValueError(f"`followers` must be from 0 to {MAX_COUNT:,}")
    at = _convert_to_utc(event.at, get_post_id(event))
    return event if at is event.at else replace(event, at=at)
