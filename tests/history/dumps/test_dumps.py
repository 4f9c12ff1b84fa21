import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from xml.sax.saxutils import quoteattr

import py7zr
import pytest

from cqa_insights.history import lines
from cqa_insights.history.dumps.tables import open_dump
from cqa_insights.history.events import Accept, Bookmark, Comment, Edit, Score, Vote
from cqa_insights.history.reading import HistoryError, read_duplicates, read_history
from cqa_insights.history.threads import group_threads
from tests.history.test_jsonl import corrupt_bytes

DUMP_DIRECTORY = Path(__file__).parents[4] / "shared" / "dumps"
BANNER = '<blockquote>\n<p><strong>Possible Duplicate:</strong><br><a href="/q/3">Old</a></p></blockquote>'  # noqa: E501


def format_date(number, time="10:00:00.000"):
    return f"2020-01-{number:02}T{time}"


def build_question(**fields):
    defaults = {
        "Id": 1,
        "PostTypeId": 1,
        "CreationDate": format_date(1),
        "OwnerUserId": 7,
        "Score": 4,
    }
    return defaults | {"Title": "Last", "Body": "<p>Last</p>", "Tags": "<last>"} | fields


def build_history(history_type, day_number=1, **fields):
    return {
        "PostHistoryTypeId": history_type,
        "PostId": 1,
        "CreationDate": format_date(day_number),
    } | fields


def build_vote(vote_type, post=1):
    return {"VoteTypeId": vote_type, "PostId": post, "CreationDate": "2020-01-02"}


ANSWER = {"Id": 2, "PostTypeId": 2, "ParentId": 1, "CreationDate": format_date(2), "Score": 1}
FIRST_REVISION = [
    build_history(2, Text="*First*"),
    build_history(1, Text="First"),
    build_history(3, Text="<one><two>"),
]


def encode_xml(rows):
    attributes = (" ".join(f"{k}={quoteattr(str(v))}" for k, v in row.items()) for row in rows)
    body = "".join(f"  <row {row} />\r\n" for row in attributes)
    return f'\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<table>\r\n{body}</table>'.encode()


def write_archive(path, files):
    with py7zr.SevenZipFile(
        path, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    ) as archive:
        for name, content in files.items():
            archive.writestr(content, "placeholder")
            archive.header.files_info.files[-1]["filename"] = name
    return path


@pytest.fixture
def read_tables(tmp_path):
    def read_tables(**tables):
        for name, rows in tables.items():
            (tmp_path / f"{name}.xml").write_bytes(
                rows if isinstance(rows, bytes) else encode_xml(rows)
            )
        return read_history(tmp_path)

    return read_tables


def test_post_has_its_first_revision_and_edit_events(read_tables):
    edits = [
        build_history(5, 2, Text="Second"),
        build_history(4, 2, Text="Title"),
        build_history(9, 3, Text="<one>"),
    ]
    post, second, third = read_tables(
        Posts=[build_question()], PostHistory=[*edits, *FIRST_REVISION]
    )[:3]
    assert (post.title, post.body, post.format) == ("First", "*First*", "markdown")
    assert post.topics == second.topics == ("one", "two")
    assert (second.at.day, second.title, second.body) == (2, "Title", "Second")
    assert (third.at.day, third.body, third.topics) == (3, "Second", ("one",))


def test_placeholder_posts_are_skipped(read_tables, tmp_path):
    fabricated = {"CreationDate": "2025-06-01T01:00:00.100", "OwnerUserId": -1, "Score": 1}
    placeholders = [
        build_question(Id=1000000001, **fabricated),
        {"Id": 1000000010, "PostTypeId": 2, "Body": "It has no ParentId."} | fabricated,
    ]
    expected = read_tables(Posts=[build_question(), ANSWER])
    assert read_tables(Posts=[build_question(), ANSWER, *placeholders]) == expected


@pytest.mark.parametrize("date", ["0001-01-01T00:00:00", "9999-12-31T23:59:59"])
def test_out_of_range_date_error_names_the_post(read_tables, date):
    with pytest.raises(HistoryError, match=f"CreationDate {date} of post '2' is not between"):
        read_tables(Posts=[build_question(), ANSWER | {"CreationDate": date}])


def test_without_py7zr_the_error_names_the_extra(tmp_path, monkeypatch):
    path = write_archive(tmp_path / "site.7z", {"Posts.xml": encode_xml([build_question()])})
    monkeypatch.setitem(sys.modules, "py7zr", None)
    with pytest.raises(HistoryError, match=r'pip install "django-cqa-insights\[dumps\]"'):
        read_history(path)


def test_moderation_notices_are_stripped(read_tables):
    marked = build_question(
        Body=f"{BANNER}\n<p>Why?</p>", Title="Why? [closed]", Tags="|a|status-done|"
    )
    post = read_tables(Posts=[marked])[0]
    assert (post.title, post.body, post.topics) == ("Why?", "<p>Why?</p>", ("a",))
    banner = "> **Possible Duplicate:**  \r\n> [Old](/q/3)\r\n\r\n"
    banner += "<!-- End of automatically inserted text -->\r\n\r\n"
    events = read_tables(
        PostHistory=[*FIRST_REVISION, build_history(5, 2, Text=f"{banner}*First*")]
    )
    assert not any(isinstance(event, Edit) for event in events)


def test_author_blockquote_is_preserved(read_tables):
    body = "<blockquote><p>A possible duplicate key</p></blockquote><p>What is this error?</p>"
    assert read_tables(Posts=[build_question(Body=body)])[0].body == body


def test_votes_are_dated_at_the_end_of_their_day(read_tables):
    votes = [
        build_vote(2),
        build_vote(3, 2),
        build_vote(5),
        build_vote(1, 2),
        build_vote(8),
        build_vote(2, post=99),
    ]
    comment = {"PostId": 1, "CreationDate": format_date(3), "UserDisplayName": "Gone"}
    events = read_tables(
        posts=[build_question(AcceptedAnswerId=2), ANSWER], votes=votes, comments=[comment]
    )
    at = datetime(2020, 1, 2, 23, 59, 59, tzinfo=UTC)
    assert events[2:] == [
        Vote(at=at, post="1", value=1),
        Vote(at=at, post="2", value=-1),
        Bookmark(at=at, post="1"),
        Accept(at=at, post="2"),
        Comment(at=datetime(2020, 1, 3, 10, tzinfo=UTC), post="1", author="name:Gone"),
    ]


def test_totals_are_dated_at_the_last_timestamp(read_tables):
    events = read_tables(
        Posts=[build_question(AcceptedAnswerId=2), ANSWER | {"LastActivityDate": format_date(9)}]
    )
    end = datetime(2020, 1, 9, 10, tzinfo=UTC)
    assert events[2:] == [
        Accept(at=end, post="2"),
        Score(at=end, post="1", value=4),
        Score(at=end, post="2", value=1),
    ]


@pytest.mark.parametrize(
    ("fields", "history", "expected_reason"),
    [
        ({"ClosedDate": format_date(2)}, [build_history(10, 2, Comment=102)], "off-topic"),
        ({"ClosedDate": format_date(2)}, [build_history(10, 2, CloseReasonId=1)], "duplicate"),
        ({"ClosedDate": format_date(2)}, [], ""),
        ({}, [build_history(10, 2), build_history(11, 3)], None),
        (
            {"ClosedDate": format_date(4)},
            [build_history(10, 2, Comment=101), build_history(11, 3)],
            "",
        ),
        (
            {"ClosedDate": format_date(2)},
            [build_history(35, 2), build_history(10, 2, Comment=102)],
            None,
        ),
        (
            {"ClosedDate": format_date(2)},
            [build_history(10, 2, Comment=101), build_history(37, 5)],
            None,
        ),
        ({}, [build_history(12, 2, UserId=8), build_history(13, 3)], None),
        ({"DeletionDate": format_date(2)}, [build_history(12, 2, UserId=8)], ""),
        ({"DeletionDate": format_date(2)}, [build_history(12, 2, UserId=7)], None),
        ({"DeletionDate": format_date(2)}, [], None),
    ],
)
def test_removal_reason_reflects_the_final_state(read_tables, fields, history, expected_reason):
    (thread,) = group_threads(read_tables(Posts=[build_question(**fields)], PostHistory=history))
    removal = thread.states["1"].removal
    assert (removal and removal.reason) == expected_reason


def test_duplicates_come_from_links_and_from_closures(read_tables, tmp_path):
    links = [{"PostId": 3, "RelatedPostId": other, "LinkTypeId": 3} for other in (4, 99)]
    read_tables(
        Posts=[build_question(Id=key) for key in (1, 3, 4)],
        PostLinks=[*links, {"PostId": 4, "RelatedPostId": 1, "LinkTypeId": 1}],
        PostHistory=[build_history(10, Text='{"OriginalQuestionIds":[3]}')],
    )
    assert read_duplicates(tmp_path) == [("1", "3"), ("3", "4")]


def test_control_characters_are_replaced(read_tables):
    assert (
        read_tables(Posts=encode_xml([build_question(Body="a#b")]).replace(b"#", b"&#x1B;"))[0].body
        == "a b"
    )


@pytest.mark.parametrize(
    ("posts", "message"),
    [
        (encode_xml([build_question(), ANSWER])[:-30], "line 4: the XML is corrupt or truncated"),
        (encode_xml([build_question(), build_question()]), "line 4: the Id '1' is used twice"),
        (
            encode_xml([build_question(CreationDate="today")]),
            "line 3: CreationDate is not a time: 'today'",
        ),
        (encode_xml([build_question(Score="many")]), "line 3: Score is not an integer"),
        (encode_xml([build_question(PostTypeId=2)]), "line 3: the row has no ParentId"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><a/>', "line 1: a dump must not have a DOCTYPE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_invalid_row_and_cause(read_tables, posts, message):
    with pytest.raises(HistoryError, match=rf"Posts\.xml, {message}"):
        read_tables(Posts=posts)


def test_archive_matches_directory_and_ignores_member_paths(read_tables, tmp_path):
    tables = {
        "Posts": encode_xml([build_question(), ANSWER]),
        "PostHistory": encode_xml(FIRST_REVISION),
    }
    archive = write_archive(
        tmp_path / "a.7z", {f"site/{name}.xml": data for name, data in tables.items()}
    )
    assert read_history(archive) == read_tables(**tables)
    outside = tmp_path / "outside" / "Posts.xml"
    for name in (str(outside), f"../../../../../..{outside}"):
        try:
            events = read_history(write_archive(tmp_path / "b.7z", {name: tables["Posts"]}))
        except HistoryError:
            pass
        else:
            assert events[0].title == "Last"
        assert not outside.parent.exists()


def test_invalid_or_oversized_archive_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "RATIO_CHECK_MIN_SIZE", 2**16)
    for files, cause in [
        ({"Users.xml": b"<a/>"}, r"no Posts\.xml"),
        ({"a/Posts.xml": b"<a/>", "b/Posts.xml": b"<a/>"}, "more than one dump"),
        ({"Posts.xml": b" " * 2**20}, "over 100 times its size"),
    ]:
        with pytest.raises(HistoryError, match=cause):
            read_history(write_archive(tmp_path / "a.7z", files))


@pytest.mark.parametrize("name", ["Posts.xml", "PostHistory.xml", "Votes.xml", "a.7z"])
def test_corrupt_dump_parses_or_raises_history_error(read_tables, tmp_path, name):
    read_tables(
        Posts=[build_question(), ANSWER],
        PostHistory=[*FIRST_REVISION, build_history(10, 2)],
        Votes=[build_vote(2)],
    )
    archive = write_archive(tmp_path / "a.7z", {"Posts.xml": encode_xml([build_question()])})
    original, random, error_count = (tmp_path / name).read_bytes(), Random(0), 0
    for _ in range(150):
        (tmp_path / name).write_bytes(corrupt_bytes(original, random))
        try:
            group_threads(read_history(archive if name == "a.7z" else tmp_path))
        except HistoryError:
            error_count += 1
    assert error_count > 75


@pytest.mark.parametrize("path", sorted(DUMP_DIRECTORY.glob("*.7z")), ids=lambda path: path.stem)
def test_published_dump_replays_to_its_recorded_totals(path):
    with open_dump(path) as dump:
        rows = {
            row["Id"]: row for row in dump.read_rows("posts") if row["PostTypeId"] in ("1", "2")
        }
    events = read_history(path)
    states = {key: s for thread in group_threads(events) for key, s in thread.states.items()}
    assert states.keys() == rows.keys()
    assert all(bool(states[key].closed) == ("ClosedDate" in row) for key, row in rows.items())
    assert sum(states[key].score != row.get_integer("Score") for key, row in rows.items()) <= 2
    assert not any(re.search("Possible Duplicates?:", getattr(e, "body", "")) for e in events)
