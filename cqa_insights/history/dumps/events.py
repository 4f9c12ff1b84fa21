"""Converts a dump's tables to events, each dated when it first became observable."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from cqa_insights.history.dumps import moderation, revisions
from cqa_insights.history.dumps.tables import Dump, Row
from cqa_insights.history.events import Accept, Bookmark, Comment, Event, Score, Vote

QUESTION, ANSWER = "1", "2"  # PostTypeId; the other types are wiki pages
ACCEPTED, UP, DOWN, BOOKMARKED = "1", "2", "3", "5"  # VoteTypeId
DUPLICATE = "3"  # LinkTypeId
# Since June 2025, Stack Exchange adds a fabricated question and answer to each dump.
PLACEHOLDER_IDS = ("1000000001", "1000000010")


def read_dump_events(dump: Dump) -> list[Event]:
    histories: defaultdict[str, list[Row]] = defaultdict(list)
    for row in dump.read_rows("posthistory"):
        if row["PostHistoryTypeId"] in (*revisions.FIELDS, *moderation.HISTORY_TYPES):
            histories[row["PostId"]].append(row)

    events: list[Event] = []
    scores: dict[str, int] = {}
    accepted_ids: list[str] = []
    activity_times: list[datetime] = []
    for row in _read_posts(dump):
        if row["PostTypeId"] in (QUESTION, ANSWER):
            if row["Id"] in scores:
                row.raise_error(f"the Id {row['Id'][:80]!r} is used twice")
            scores[row["Id"]] = row.get_integer("Score") if "Score" in row else 0
            accepted_ids.append(row.get("AcceptedAnswerId", ""))
            activity_field = "LastActivityDate" if "LastActivityDate" in row else "CreationDate"
            activity_times.append(row.get_time(activity_field))
            history = sorted(histories.pop(row["Id"], []), key=Row.get_time)
            first, *edits = revisions.read_revisions(row, history)
            events += [revisions.build_post(row, first, _get_author_key(row, "OwnerUser")), *edits]
            events += moderation.read_moderation_events(row, history)

    events += (
        Comment(at=row.get_time(), post=row["PostId"], author=_get_author_key(row, "User"))
        for row in dump.read_rows("comments")
        if row["PostId"] in scores
    )
    vote_rows = (row for row in dump.read_rows("votes") if row["PostId"] in scores)
    votes = [vote for row in vote_rows for vote in _read_vote_events(row)]
    events += votes

    # A total has no date, so it gets the dump's last timestamp.
    end_time = max((*activity_times, *(event.at for event in events)), default=None)
    undated_ids = scores.keys() - {vote.post for vote in votes if isinstance(vote, Accept)}
    if end_time:
        events += (Accept(at=end_time, post=key) for key in accepted_ids if key in undated_ids)
    if end_time and not votes:
        events += (Score(at=end_time, post=key, value=value) for key, value in scores.items())
    return events


def read_duplicate_links(dump: Dump) -> list[tuple[str, str]]:
    questions = {row["Id"] for row in _read_posts(dump) if row["PostTypeId"] == QUESTION}
    links = {
        (row["PostId"], row["RelatedPostId"])
        for row in dump.read_rows("postlinks")
        if row["LinkTypeId"] == DUPLICATE
    }
    for row in dump.read_rows("posthistory"):
        links.update((row["PostId"], original) for original in moderation.parse_original_ids(row))
    return sorted(link for link in links if questions.issuperset(link) and link[0] != link[1])


def _read_posts(dump: Dump) -> Iterator[Row]:
    return (row for row in dump.read_rows("posts") if row.get("Id") not in PLACEHOLDER_IDS)


def _read_vote_events(row: Row) -> Iterator[Vote | Accept | Bookmark]:
    """Yield the event of a vote `row` at the end of its day, since a dump gives no time."""
    at = row.get_time().replace(hour=23, minute=59, second=59, microsecond=0)
    vote_type = row["VoteTypeId"]
    if vote_type in (UP, DOWN):
        yield Vote(at=at, post=row["PostId"], value=1 if vote_type == UP else -1)
    elif vote_type in (ACCEPTED, BOOKMARKED):
        yield (Accept if vote_type == ACCEPTED else Bookmark)(at=at, post=row["PostId"])


def _get_author_key(row: Row, prefix: str) -> str:
    """Return the user id, or a deleted account's name. An empty key would leak the deletion."""
    name = row.get(f"{prefix.replace('OwnerUser', 'Owner')}DisplayName")
    return row.get(f"{prefix}Id") or (f"name:{name}" if name else "")
