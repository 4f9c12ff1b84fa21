"""The facts that a thread adds to the records of its authors, its topics and the forum.

A record is the newest facts about one subject. Records are the models' only input from outside a
thread, so any worker can score any thread with a few bounded queries.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import timedelta
from enum import IntEnum
from math import copysign, log2
from typing import NamedTuple

from cqa_insights.history import events
from cqa_insights.history.events import Answer, Post, PostKind, Question
from cqa_insights.history.threads import PostState, Thread, apply_event

FORUM_SUBJECT = "forum"
MAX_TOPICS = 4  # only a question's first topics get facts
DAY = 86_400
MAX_POST_AGE = 30 * DAY  # later events on a post count towards its author only
EARLY_ANSWER_WINDOW = 2 * DAY  # the answers posted within it are compared with each other
COMPARISON_AGES = (3 * DAY, 10 * DAY, MAX_POST_AGE + 3 * DAY)  # some forums report totals late


class FactKind(IntEnum):
    """The types of fact. A level is a result of `compute_log_level`."""

    ASKED = 0
    ANSWERED = 1  # the level of the minutes since the question
    COMMENTED = 2
    QUESTION_LEVEL = 3  # a change in the level of a question's votes and bookmarks
    ANSWER_LEVEL = 4
    ACCEPTED = 5
    REMOVED = 6  # 1, or -1 if the removal is undone
    FIRST_DAY_ANSWERS = 7  # the level of a question's answer count after one day
    FIRST_ANSWER_DELAY = 8  # the level of the minutes to a question's first answer
    ANSWER_RATED = 9  # an answer got its first vote or score
    SUBSEQUENT_ANSWERS = 10  # the level of the answer count in the day after an answer
    SCORE_MARGIN = 11  # an early answer's level minus the other early answers' mean, times 4


_LEVEL_FACT_KINDS = {
    PostKind.QUESTION: FactKind.QUESTION_LEVEL,
    PostKind.ANSWER: FactKind.ANSWER_LEVEL,
}


class Fact(NamedTuple):
    """One fact about `subject`. The field order is the sort order, which breaks ties in time."""

    subject: str
    at: float  # POSIX seconds
    kind: int
    value: int


class FactQuery(NamedTuple):
    """The facts about `subject` from `start` up to `end`, and the `limit` newest before `start`."""

    subject: str
    start: float
    end: float
    limit: int


def get_author_subject(author: str) -> str:
    return f"author:{author}"


def get_topic_subjects(question: Question) -> list[str]:
    return [f"topic:{topic}" for topic in dict.fromkeys(question.topics[:MAX_TOPICS])]


def get_record_size(subject: str) -> int:
    """Return the maximum number of facts in the record of `subject`."""
    return 2000 if subject == FORUM_SUBJECT else 500


def compute_log_level(amount: float) -> int:
    """Round `amount` on a signed log scale, so that one outlier does not dominate a record."""
    return int(copysign(round(2 * log2(1 + abs(amount))), amount))


def extract_facts(thread: Thread) -> Iterator[Fact]:
    """Yield the facts of `thread`. Each uses only events up to its time, which may be future."""
    question = thread.question
    asked_at = question.at.timestamp()
    thread_subjects = [FORUM_SUBJECT, *get_topic_subjects(question)]
    states: dict[str, PostState] = {}
    levels: dict[str, int] = {}
    removed_ids: set[str] = set()

    def build_facts(post: Post, at: float, kind: FactKind, value: int = 1) -> Iterator[Fact]:
        if post.author:
            yield Fact(get_author_subject(post.author), at, kind, value)
        # Only a recent post reflects the forum's current activity. The limit also excludes the old
        # totals and closures that a forum without dates reports on the day it is first read.
        is_recent = at - post.at.timestamp() <= MAX_POST_AGE
        if is_recent and (post.kind == PostKind.QUESTION or kind == FactKind.ANSWERED):
            yield from (Fact(subject, at, kind, value) for subject in thread_subjects)

    for event in thread.events:
        apply_event(states, event)
        at = event.at.timestamp()
        match event:
            case events.Question():
                yield from build_facts(event, at, FactKind.ASKED)
            case events.Answer():
                delay = compute_log_level((at - asked_at) / 60)
                yield from build_facts(event, at, FactKind.ANSWERED, delay)
                if len(states) == 2:
                    yield from build_facts(question, at, FactKind.FIRST_ANSWER_DELAY, delay)
            case events.Comment() if event.author:
                yield Fact(get_author_subject(event.author), at, FactKind.COMMENTED, 1)
            case events.Vote() | events.Score() | events.Bookmark():
                state = states[event.post]
                if state.post.kind == PostKind.ANSWER and event.post not in levels:
                    yield from build_facts(state.post, at, FactKind.ANSWER_RATED)
                previous_level = levels.get(event.post, 0)
                levels[event.post] = compute_log_level(state.score + state.bookmark_count)
                if change := levels[event.post] - previous_level:
                    kind = _LEVEL_FACT_KINDS[state.post.kind]
                    yield from build_facts(state.post, at, kind, change)
            case events.Accept() if event.post != question.id:
                yield from build_facts(states[event.post].post, at, FactKind.ACCEPTED)
            case events.Close() | events.Delete() | events.Reopen() | events.Restore():
                state = states[event.post]
                if change := bool(state.removal) - (event.post in removed_ids):
                    removed_ids ^= {event.post}
                    yield from build_facts(state.post, at, FactKind.REMOVED, change)

    answers = thread.answers
    times = [answer.at.timestamp() for answer in answers]
    level = compute_log_level(bisect_right(times, asked_at + DAY))
    yield from build_facts(question, asked_at + DAY, FactKind.FIRST_DAY_ANSWERS, level)
    for position, (answer, at) in enumerate(zip(answers, times, strict=True), 1):
        level = compute_log_level(bisect_right(times, at + DAY) - position)
        yield from build_facts(answer, at + DAY, FactKind.SUBSEQUENT_ANSWERS, level)
    early_answers = answers[: bisect_right(times, asked_at + EARLY_ANSWER_WINDOW)]
    for answer, at, margin in _compute_score_margins(thread, early_answers):
        yield from build_facts(answer, at, FactKind.SCORE_MARGIN, margin)


def _compute_score_margins(
    thread: Thread, answers: list[Answer]
) -> Iterator[tuple[Answer, float, int]]:
    """Compare `answers` once, at the first of `COMPARISON_AGES` at which their levels differ."""
    for age in COMPARISON_AGES if len(answers) > 1 else ():
        at = thread.question.at + timedelta(seconds=age)
        states = thread.as_of(at).states
        levels = [compute_log_level(states[answer.id].score) for answer in answers]
        if len(set(levels)) > 1:
            total, other_count = sum(levels), len(levels) - 1
            for answer, level in zip(answers, levels, strict=True):
                yield answer, at.timestamp(), round(4 * (level - (total - level) / other_count))
            return


def build_fact_queries(posts: Iterable[Post]) -> list[FactQuery]:
    """Return the queries that fetch each record needed to score `posts`, as of each post's time."""
    timestamps: dict[str, list[float]] = {}
    for post in posts:
        subjects = [get_author_subject(post.author)] if post.author else []
        if isinstance(post, Question):
            subjects += [FORUM_SUBJECT, *get_topic_subjects(post)]
        for subject in subjects:
            timestamps.setdefault(subject, []).append(post.at.timestamp())
    return [
        FactQuery(subject, min(times), max(times), get_record_size(subject))
        for subject, times in timestamps.items()
    ]
