"""Compute the paper's eight factors, both as the paper does and without future information."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from cqa_insights.history.events import Bookmark, Comment, Post, Question, Score, Vote
from cqa_insights.history.facts import DAY
from cqa_insights.history.text import get_plain_text
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import HOUR, Array

# Each factor's group (content, social or user), in column order.
FACTOR_GROUPS = {
    "Questions in the category": "CF",
    "Popularity of the category": "CF",
    "Distinct terms": "CF",
    "Answers": "SF",
    "Age in days": "SF",
    "Hours to the first answer": "SF",
    "Asker's activity": "UF",
    "Asker's popularity": "UF",
}
FACTOR_NAMES = list(FACTOR_GROUPS)


@dataclass(frozen=True)
class Factors:
    """Each array has a row for each thread. An unanswered question has the maximum wait."""

    at_end: Array  # as of the history's end, so the totals include the question's own votes
    point_in_time: Array  # content and user factors at posting, and social factors after a day

    @classmethod
    def from_threads(cls, threads: Sequence[Thread], end: datetime) -> Self:
        totals_at_posting, totals_at_end = _compute_totals(threads)
        tokenize = CountVectorizer(stop_words="english").build_analyzer()
        term_counts = [len(set(tokenize(get_plain_text(t.question).full))) for t in threads]
        ages = [(end - thread.question.at).total_seconds() / DAY for thread in threads]
        delays = [[(a.at - t.question.at).total_seconds() for a in t.answers] for t in threads]
        max_wait = max((row[0] for row in delays if row), default=0) + 1

        def stack_factors(totals: Array, window: float, default_wait: float) -> Array:
            observed = [[delay for delay in row if delay <= window] for row in delays]
            first_waits = [min(row, default=default_wait) / HOUR for row in observed]
            social = [len(row) for row in observed], ages, first_waits
            category, asker = np.hsplit(totals, 2)
            return np.column_stack([category, term_counts, *social, asker])

        at_end = stack_factors(totals_at_end, np.inf, max_wait)
        return cls(at_end, stack_factors(totals_at_posting, DAY, DAY))


def _compute_totals(threads: Sequence[Thread]) -> tuple[Array, Array]:
    """Return each question's two category and two asker totals, at posting and at the end.

    A question's category is its first topic. Without a topic or an author, those totals are zero.
    """
    category_size: Counter[tuple[str, ...]] = Counter()
    category_popularity: Counter[tuple[str, ...]] = Counter()
    user_activity: Counter[str] = Counter()
    user_popularity: Counter[str] = Counter()
    scores: Counter[str] = Counter()

    def get_totals(question: Question) -> list[int]:
        category, asker = question.topics[:1], question.author
        totals = [category_size[category], category_popularity[category]] if category else [0, 0]
        return totals + ([user_activity[asker], user_popularity[asker]] if asker else [0, 0])

    at_posting = {}
    events = ((event, thread.question) for thread in threads for event in thread.events)
    for event, question in sorted(events, key=lambda pair: pair[0].at):
        if isinstance(event, Question):
            at_posting[event.id] = get_totals(event)
            category_size[event.topics[:1]] += 1
        if isinstance(event, Post | Comment):
            user_activity[event.author] += 1
        elif isinstance(event, Vote | Score | Bookmark) and event.post == question.id:
            delta = 1
            if not isinstance(event, Bookmark):
                delta = event.value - (scores[question.id] if isinstance(event, Score) else 0)
                scores[question.id] += delta
            category_popularity[question.topics[:1]] += delta
            user_popularity[question.author] += delta
    at_end = [get_totals(thread.question) for thread in threads]
    return np.array([at_posting[thread.question.id] for thread in threads]), np.array(at_end)
