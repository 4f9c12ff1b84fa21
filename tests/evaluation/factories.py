"""Build small histories with known outcomes."""

from datetime import UTC, datetime, timedelta

import numpy as np

from cqa_insights.evaluation.offline import FactIndex
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.history.events import Answer, Comment, Question, Score
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.sources import FeatureSources

START = datetime(2024, 1, 1, tzinfo=UTC)


def at_hour(number):
    return START + timedelta(hours=float(number))


def build_thread(number, ages, *, topic="cats", scores=(), comments=()):
    """Yield a question asked on day `number`, and its answers at `ages` in hours."""
    key, asked_hour = f"q{number}", 24 * number
    yield Question(at=at_hour(asked_hour), id=key, title=f"Why {number}?", topics=(topic,))
    for i, age in enumerate(ages):
        at, answer = at_hour(asked_hour + age), f"{key}a{i}"
        yield Answer(at=at, id=answer, post=key, body="Because.", format="text")
        if len(scores):
            yield Score(at=at_hour(asked_hour + ages[-1] + 30), post=answer, value=int(scores[i]))
        if len(comments):
            yield from [Comment(at=at, post=answer)] * comments[i]


def build_long_threads(count=30, answers=24, *, commented=True):
    """Yield threads in which each answer has fewer comments and votes than the one before."""
    rng, descending = np.random.default_rng(0), range(answers, 0, -1)
    for number in range(count):
        ages = rng.exponential(0.5, answers).cumsum()
        yield from build_thread(
            number, ages, scores=descending, comments=descending if commented else ()
        )


def get_zero_embeddings(posts):
    return [np.zeros(24 if isinstance(post, Question) else 8, "f2") for post in posts]


def build_split(events, cutoff=None):
    """Split `events` with zero embeddings, which every model treats as missing text."""
    threads = group_threads(events)
    sources = FeatureSources("none", get_zero_embeddings, FactIndex(threads))
    return TemporalSplit.from_threads(threads, sources, cutoff)
