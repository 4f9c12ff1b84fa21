"""Point-in-time aggregates of the facts about a post's author, its topics and the forum."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from cqa_insights.history.events import Post, Question
from cqa_insights.history.facts import (
    DAY,
    FORUM_SUBJECT,
    MAX_TOPICS,
    Fact,
    FactKind,
    get_author_subject,
    get_record_size,
    get_topic_subjects,
)
from cqa_insights.ml.arrays import HOUR, Array, log_hours, stack_columns
from cqa_insights.ml.features.names import add_prefix

MAX_IDLE_SECONDS = 3650 * DAY  # the time since the last fact, in a window that has none
TOPIC_PRIOR_WEIGHT = 10  # in questions: topic means are shrunk towards the forum's

# The mean outcomes of questions, with their priors for a forum without history.
OUTCOME_PRIORS = {
    "removal_rate": 0.1,
    "question_score": 3,
    "first_day_answers": 2,
    "first_answer_delay": 13,
    "answered_rate": 0.8,
}
_PRIORS = np.array(list(OUTCOME_PRIORS.values()))

AUTHOR_FEATURES = (
    *("question_count", "answer_count", "removal_count", "comment_count", "rated_answer_count"),
    *OUTCOME_PRIORS,
    *("answer_score", "rated_answer_score", "total_answer_score", "accept_rate"),
    *("record_age", "idle_time", "questions_today", "answers_today", "removals_today"),
    *("answer_delay", "subsequent_answers", "score_margin"),
)
_TOPIC_FEATURES = (*OUTCOME_PRIORS, "question_count", "question_fraction", "answers_today")
CONTEXT_FEATURES = (
    *add_prefix("topic_mean", _TOPIC_FEATURES),
    *add_prefix("topic_max", _TOPIC_FEATURES),
    *add_prefix("forum", OUTCOME_PRIORS),
    *add_prefix("forum_recent", OUTCOME_PRIORS),
    *add_prefix("forum", ("question_rate", "answer_rate")),
    *add_prefix("forum_recent", ("question_rate", "answer_rate")),
    *add_prefix("forum_last_hour", ("questions", "answers")),
)


class FactWindows:
    """Aggregates over one range of facts, `start` to `end`, for each of several posts."""

    def __init__(self, records: "RecordIndex", start: Array, end: Array, at: Array) -> None:
        self._records, self._start, self._end = records, start, end
        has_facts = end > start
        self.oldest_age: Array = np.where(has_facts, at - records.times[start], 0)
        self.newest_age: Array = np.where(has_facts, at - records.times[end - 1], MAX_IDLE_SECONDS)

    def count(self, kind: FactKind) -> Array:
        start, end = self._get_bounds(kind)
        return np.asarray(end - start)

    def sum(self, kind: FactKind) -> Array:
        start, end = self._get_bounds(kind)
        prefix_sums = self._records.prefix_sums[kind]
        return np.asarray(prefix_sums[end] - prefix_sums[start])

    def mean(self, kind: FactKind, prior: float, prior_weight: float) -> Array:
        """Return the mean value, smoothed by `prior_weight` pseudo-facts of value `prior`."""
        mean: Array = (self.sum(kind) + prior_weight * prior) / (self.count(kind) + prior_weight)
        return mean

    def count_removals(self) -> Array:
        return self.sum(FactKind.REMOVED).clip(min=0)

    def compute_outcome_means(self, priors: Array, prior_weight: float) -> Array:
        """Return the columns of `OUTCOME_PRIORS`, smoothed towards `priors` as in `mean`."""
        first_day, delay = FactKind.FIRST_DAY_ANSWERS, FactKind.FIRST_ANSWER_DELAY
        asked, answered = self.count(FactKind.ASKED), self.count(delay)
        kinds = FactKind.REMOVED, FactKind.QUESTION_LEVEL, first_day, delay
        sums = stack_columns(*map(self.sum, kinds), answered)
        counts = stack_columns(asked, asked, self.count(first_day), answered, asked)
        means: Array = (sums + prior_weight * priors) / (counts + prior_weight)
        return means

    def compute_log_rate(self, kind: FactKind) -> Array:
        """Return the log of the facts per day."""
        rate: Array = (self.count(kind) + 0.5) / (self.oldest_age / DAY + 0.05)
        return np.asarray(np.log(rate))

    def _get_bounds(self, kind: FactKind) -> tuple[Array, Array]:
        rows = self._records.rows[kind]
        return rows.searchsorted(self._start), rows.searchsorted(self._end)


class RecordIndex:
    """An index of facts. Any superset of those in `build_fact_queries` gives the same features."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self._subjects: dict[str, int] = {}
        flat = array("d")
        for subject, at, kind, value in facts:
            flat.extend((self._subjects.setdefault(subject, len(self._subjects)), at, kind, value))
        table = np.asarray(flat).reshape(-1, 4)
        subjects, times, kinds, values = table[np.lexsort(table.T[::-1])].T
        self.times = np.append(times, 0)  # with a sentinel, which empty windows index
        self._offsets = subjects.searchsorted(np.arange(len(self._subjects) + 2)).tolist()
        self.rows = {kind: np.flatnonzero(kinds == kind) for kind in FactKind}
        self.prefix_sums = {k: np.append(0, values[rows].cumsum()) for k, rows in self.rows.items()}

    def build_author_features(self, posts: Sequence[Post]) -> Array:
        """Return a row of `AUTHOR_FEATURES` per post. An anonymous post gets a newcomer's."""
        subjects = [get_author_subject(post.author) if post.author else "" for post in posts]
        at = get_timestamps(posts)
        record = self._get_windows(subjects, at)
        today = self._get_windows(subjects, at, seconds=DAY)
        answer_count = record.count(FactKind.ANSWERED)
        rated_count = record.count(FactKind.ANSWER_RATED)
        answer_score = record.sum(FactKind.ANSWER_LEVEL)
        return stack_columns(
            np.log1p(record.count(FactKind.ASKED)),
            np.log1p(answer_count),
            np.log1p(record.count_removals()),
            np.log1p(record.count(FactKind.COMMENTED)),
            np.log1p(rated_count),
            record.compute_outcome_means(_PRIORS, 2),
            answer_score / (answer_count + 2),
            (answer_score + 4) / (rated_count + 3),
            np.log1p(np.maximum(answer_score, 0)),
            (record.count(FactKind.ACCEPTED) + 0.4) / (answer_count + 2),
            log_hours(record.oldest_age),
            log_hours(record.newest_age),
            np.log1p(today.count(FactKind.ASKED)),
            np.log1p(today.count(FactKind.ANSWERED)),
            np.log1p(today.count_removals()),
            record.mean(FactKind.ANSWERED, 14, 3),
            record.mean(FactKind.SUBSEQUENT_ANSWERS, 2, 3),
            record.mean(FactKind.SCORE_MARGIN, 0, 5),
        )

    def build_context_features(self, questions: Sequence[Question]) -> Array:
        """Return a row of `CONTEXT_FEATURES` per question: the state of its topics and forum."""
        at, subjects = get_timestamps(questions), [FORUM_SUBJECT] * len(questions)
        record = self._get_windows(subjects, at)
        recent = self._get_windows(subjects, at, fraction=0.15)
        last_hour = self._get_windows(subjects, at, seconds=HOUR)
        means = record.compute_outcome_means(_PRIORS, 3)
        question_rate = record.compute_log_rate(FactKind.ASKED)
        return stack_columns(
            self._build_topic_features(questions, means, question_rate),
            means,
            recent.compute_outcome_means(means, 3) - means,
            question_rate,
            record.compute_log_rate(FactKind.ANSWERED) - question_rate,
            recent.compute_log_rate(FactKind.ASKED) - question_rate,
            recent.compute_log_rate(FactKind.ANSWERED) - question_rate,
            np.log1p(last_hour.count(FactKind.ASKED)),
            np.log1p(last_hour.count(FactKind.ANSWERED)),
        )

    def _build_topic_features(
        self, questions: Sequence[Question], forum_means: Array, forum_rate: Array
    ) -> Array:
        """Return the mean and maximum of `_TOPIC_FEATURES` over a question's topics, or zeros."""
        padded = [[*get_topic_subjects(q), *[""] * MAX_TOPICS][:MAX_TOPICS] for q in questions]
        subjects = [subject for row in padded for subject in row]
        at = get_timestamps(questions).repeat(MAX_TOPICS)
        record = self._get_windows(subjects, at)
        today = self._get_windows(subjects, at, seconds=DAY)
        priors = forum_means.repeat(MAX_TOPICS, 0)
        log_fraction = record.compute_log_rate(FactKind.ASKED) - forum_rate.repeat(MAX_TOPICS)
        per_topic = stack_columns(
            record.compute_outcome_means(priors, TOPIC_PRIOR_WEIGHT) - priors,
            np.log1p(record.count(FactKind.ASKED)),
            np.where(record.count(FactKind.ASKED) > 1, log_fraction, -6),
            np.log1p(today.count(FactKind.ANSWERED)),
        ).reshape(len(questions), MAX_TOPICS, -1)
        is_topic = np.array(padded, bool)[..., None]
        mean = (per_topic * is_topic).sum(1) / np.maximum(is_topic.sum(1), 1)
        return stack_columns(mean, np.where(is_topic, per_topic, mean[:, None]).max(1))

    def _get_windows(
        self, subjects: list[str], at: Array, *, fraction: float = 1, seconds: float = 0
    ) -> FactWindows:
        """Return each subject's record before `at`, cut to its newest `fraction` or `seconds`."""
        start, end = np.empty((2, len(subjects)), int)
        for row, (subject, timestamp) in enumerate(zip(subjects, at.tolist(), strict=True)):
            index = self._subjects.get(subject, len(self._subjects))
            offset = self._offsets[index]
            times = self.times[offset : self._offsets[index + 1]]
            count = times.searchsorted(timestamp)
            earliest = times.searchsorted(timestamp - seconds) if seconds else 0
            start[row] = offset + max(earliest, count - int(get_record_size(subject) * fraction))
            end[row] = offset + count
        return FactWindows(self, start, end, at)


def get_timestamps(posts: Sequence[Post]) -> Array:
    return np.array([post.at.timestamp() for post in posts])
