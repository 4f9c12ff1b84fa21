import gzip
import json
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cqa_insights.history import lines
from cqa_insights.history.events import Answer, Close, Question, Reopen, Vote
from cqa_insights.history.jsonl import write_history
from cqa_insights.history.reading import HistoryError, read_history
from cqa_insights.history.threads import group_threads
from example_site.simulation import simulate

NOON = datetime(2024, 5, 31, 12, tzinfo=UTC)
ROWS = [
    {"at": "2024-05-31T12:00:00Z", "type": "question", "id": "1", "title": "Café?", "author": "7"},
    {"at": "2024-05-31T13:00:00Z", "type": "answer", "id": "2", "post": "1", "body": "a\u2028b"},
    {"at": "2024-05-31T13:00:00Z", "type": "answer", "id": "10", "post": "1"},
    {"at": "2024-05-31T13:00:00Z", "type": "vote", "post": "2", "value": -1},
]
EVENTS = [
    Question(at=NOON, id="1", title="Café?", author="7"),
    Answer(at=NOON + timedelta(hours=1), id="2", post="1", body="a\u2028b"),
    Answer(at=NOON + timedelta(hours=1), id="10", post="1"),
    Vote(at=NOON + timedelta(hours=1), post="2", value=-1),
]


def encode_rows(rows=ROWS, end="\n", encoding="utf-8"):
    return "".join(json.dumps(row, ensure_ascii=False) + end for row in rows).encode(encoding)


def encode_with_question(**fields):
    return encode_rows([ROWS[0] | fields, *ROWS[1:]])


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "forum.jsonl"

    def read_content(content):
        path.write_bytes(content)
        return read_history(path)

    return read_content


FILE_VARIANTS = {
    "clean": encode_rows(),
    "gzipped": gzip.compress(encode_rows()),
    "byte-order mark": encode_rows(encoding="utf-8-sig"),
    "files joined": encode_rows(ROWS[:2], encoding="utf-8-sig")
    + encode_rows(ROWS[2:], encoding="utf-8-sig"),
    "UTF-16": encode_rows(encoding="utf-16"),
    "CRLF": encode_rows(end="\r\n"),
    "CR": encode_rows(end="\r"),
    "blank lines": encode_rows(end=" \n\t\n\n"),
    "no last newline": encode_rows().rstrip(),
    "out of order": encode_rows(ROWS[::-1]),
    "another zone": encode_with_question(at="2024-05-31T17:30:00+05:30"),
    "a space and a short offset": encode_with_question(at="2024-05-31 14:00:00+02"),
    "compact": encode_with_question(at="20240531T120000Z"),
    "no seconds": encode_with_question(at="2024-05-31t12:00z"),
    "numeric ids": encode_with_question(id=1, author=7.0),
    "unknown fields": encode_with_question(views=3, extra={"a": [1]}),
    "nulls": encode_with_question(body=None, topics=None),
    "a quoted number": encode_rows([*ROWS[:3], ROWS[3] | {"value": "-1"}]),
    "a number with a point": encode_rows([*ROWS[:3], ROWS[3] | {"value": -1.0}]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_parse_to_the_same_events(read_content, variant):
    events = read_content(FILE_VARIANTS[variant])
    assert events == EVENTS
    assert all(event.at.utcoffset() == timedelta(0) for event in events)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"at": "2024', "not one JSON object"),
        (b"[1]", "not one JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (encode_rows([ROWS[0] | {"id": "9"}], encoding="cp1252"), "not UTF-8"),
        (encode_rows([ROWS[0]]), "already used on line 1"),
        (encode_rows([ROWS[0] | {"id": ""}]), "`id` is empty"),
        (encode_rows([ROWS[3] | {"type": "like"}]), "must be one of question, answer"),
        (encode_rows([ROWS[3] | {"value": 5}]), "value"),
        (encode_rows([ROWS[3] | {"type": "score", "value": 10**400}]), "value"),
        (encode_rows([ROWS[3] | {"post": None}]), "missing required field `post`"),
        (encode_rows([ROWS[3] | {"at": "2024-05-31T13:00:00"}]), "has no zone"),
        (encode_rows([ROWS[3] | {"at": "01/02/2024"}]), "'01/02/2024' is not a time"),
        (encode_rows([ROWS[3] | {"at": "0001-01-01T00:00:00+05:00"}]), "between the years"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_invalid_line_and_cause(read_content, line, cause):
    with pytest.raises(HistoryError, match=rf"forum\.jsonl, line 5: .*{cause}"):
        read_content(encode_rows() + line)


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00+05:00", "9999-12-31T23:59Z", "00010101T00Z"])
def test_out_of_range_time_error_names_the_post(read_content, at):
    with pytest.raises(HistoryError, match=r"line 1: .* of post '1' is not between the years"):
        read_content(encode_with_question(at=at))


def test_lone_surrogates_are_replaced(read_content):
    (question,) = read_content(json.dumps(ROWS[0] | {"title": "a\ud83d"}).encode())
    assert question.title == "a\ufffd"


def test_missing_empty_or_truncated_file_is_rejected(read_content, tmp_path):
    with pytest.raises(HistoryError, match=r"absent\.jsonl: No such file"):
        read_history(tmp_path / "absent.jsonl")
    with pytest.raises(HistoryError, match="no questions"):
        read_content(b"\n")
    with pytest.raises(HistoryError, match="truncated"):
        read_content(gzip.compress(encode_rows())[:-12])


def test_file_over_a_size_limit_is_rejected(read_content):
    with pytest.raises(HistoryError, match="line 1: the line is over the limit"):
        read_content(gzip.compress(b"x" * (lines.MAX_LINE_LENGTH + 1), 1))
    with pytest.raises(HistoryError, match="over 100 times its size"):
        read_content(gzip.compress(b" " * 2**20 + b"\n") * 100)


@pytest.mark.parametrize("name", ["forum.jsonl", "forum.jsonl.gz"])
def test_write_and_read_round_trip(tmp_path, name):
    events = simulate(questions=40)
    assert write_history(events, tmp_path / name) == len(events)
    assert read_history(tmp_path / name) == events
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


def test_simultaneous_events_keep_their_order(tmp_path):
    at = NOON.astimezone(timezone(timedelta(hours=-8)))
    events = [Close(at=at, post="1"), Reopen(at=at, post="1"), EVENTS[0]]
    write_history(events, tmp_path / "forum.jsonl")
    assert read_history(tmp_path / "forum.jsonl") == [events[2], *events[:2]]


def test_failed_write_preserves_the_existing_file(tmp_path):
    write_history(EVENTS, path := tmp_path / "forum.jsonl")
    with pytest.raises(UnicodeEncodeError):
        write_history([Question(at=NOON, id="1", title="\ud800")], path)
    assert read_history(path) == EVENTS
    assert list(tmp_path.iterdir()) == [path]


def corrupt_bytes(content, random):
    """Return `content` with a few bytes changed, deleted or repeated."""
    content = bytearray(content)
    for _ in range(random.randint(1, 3)):
        index, other = random.randrange(len(content)), random.randrange(len(content))
        patch = random.choice([random.randbytes(1), b"", content[other : other + 12]])
        content[index : index + random.choice([0, 1, 1, 8])] = patch
    return bytes(content)


@pytest.mark.parametrize("variant", ["clean", "gzipped", "UTF-16"])
def test_corrupt_file_parses_or_raises_history_error(read_content, variant):
    random, error_count = Random(0), 0
    for _ in range(300):
        try:
            group_threads(read_content(corrupt_bytes(FILE_VARIANTS[variant], random)))
        except HistoryError:
            error_count += 1
    assert error_count > 150


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())


@settings(max_examples=150)
@given(
    row=st.sampled_from(ROWS),
    field=st.sampled_from(["at", "type", "id", "post", "value", "topics", "format", "followers"]),
    value=st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2), max_leaves=3),
)
def test_any_field_value_parses_or_raises_history_error(read_content, row, field, value):
    question = encode_rows([ROWS[0] | {"id": "q"}])
    try:
        events = read_content(question + json.dumps(row | {field: value}).encode())
    except HistoryError as error:
        line = error.line
        assert line == 2
    else:
        assert len(events) == 2


def test_documented_example_parses(read_content):
    page = (Path(__file__).parents[2] / "docs" / "history.md").read_text()
    example = page.partition("```json\n")[2].partition("```")[0]
    (thread,) = group_threads(read_content(example.encode()))
    assert thread.states["2"].score == 1
