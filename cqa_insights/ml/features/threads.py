"""Convert threads to `ThreadFeatures`, the input of every head."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cqa_insights.history.events import Post, Question
from cqa_insights.history.facts import DAY, build_fact_queries
from cqa_insights.history.text import get_plain_text
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import Array, split_rows, stack_columns
from cqa_insights.ml.features import records
from cqa_insights.ml.features.embeddings import get_contextual_embedding, get_token_embedding
from cqa_insights.ml.features.names import add_prefix
from cqa_insights.ml.features.ngrams import hash_question_ngrams
from cqa_insights.ml.features.style import STYLE_FEATURES, build_style_matrix
from cqa_insights.ml.features.timeline import Timeline
from cqa_insights.ml.sources import FeatureSources

PERIODS = {"half_day": DAY / 2, "day": DAY, "half_week": 3.5 * DAY, "week": 7 * DAY}
CYCLIC_TIME_FEATURES = (*add_prefix("sin", PERIODS), *add_prefix("cos", PERIODS))
QUESTION_FEATURES = (
    *STYLE_FEATURES,
    *add_prefix("author", records.AUTHOR_FEATURES),
    *records.CONTEXT_FEATURES,
    "topic_count",
    *add_prefix("asked", CYCLIC_TIME_FEATURES),
)


@dataclass(frozen=True)
class ThreadFeatures:
    """Per-post arrays have the question in row 0, then its answers, oldest first."""

    posts: list[Post]
    times: Array  # per post, in POSIX seconds
    styles: Array  # per post: `STYLE_FEATURES`
    authors: Array  # per post: `AUTHOR_FEATURES`
    token_embeddings: Array  # per post; zero for an empty text, which models treat as missing
    question_embedding: Array  # the contextual embedding
    context: Array  # `CONTEXT_FEATURES`, when the question was asked
    timeline: Timeline

    @property
    def question(self) -> Question:
        assert isinstance(self.posts[0], Question)
        return self.posts[0]

    @property
    def is_newcomer(self) -> Array:
        """Whether each post is its author's first."""
        counts = self.get_author_column("question_count") + self.get_author_column("answer_count")
        return np.asarray(counts == 0)

    @cached_property
    def question_ngrams(self) -> Array:
        return hash_question_ngrams(get_plain_text(self.question), self.question.topics)

    @cached_property
    def question_features(self) -> Array:
        """`QUESTION_FEATURES`: the content, category and asker factors of Liu et al."""
        topic_count, time = [len(self.question.topics)], encode_cyclic_time(self.times[:1])[0]
        parts = (self.styles[0], self.authors[0], self.context, topic_count, time)
        return np.concatenate(parts, dtype=np.float32)

    def get_author_column(self, name: str) -> Array:
        return self.authors[:, records.AUTHOR_FEATURES.index(name)]

    def count_posts(self, times: Array) -> Array:
        """Return the post count at each of `times`. The question always counts."""
        return np.maximum(self.times.searchsorted(times, "right"), 1)


def extract_features(
    threads: Sequence[Thread], sources: FeatureSources, *, newest_text: bool = True
) -> list[ThreadFeatures]:
    """Extract features from each post's newest revision, or its first if not `newest_text`."""
    if not threads:
        return []
    thread_posts: list[list[Post]] = [
        [state.post for state in thread.states.values()]
        if newest_text
        else [thread.question, *thread.answers]
        for thread in threads
    ]
    posts = [post for group in thread_posts for post in group]
    index = records.RecordIndex(sources.get_facts(build_fact_queries(posts)))
    embeddings = list(zip(posts, sources.get_embeddings(posts), strict=True))
    questions = [(post, embedding) for post, embedding in embeddings if isinstance(post, Question)]
    question_embeddings = np.stack([get_contextual_embedding(e) for _, e in questions])
    contexts = index.build_context_features([question for question, _ in questions])

    sizes = [len(group) for group in thread_posts]
    times = split_rows(records.get_timestamps(posts), sizes)
    styles = split_rows(build_style_matrix(map(get_plain_text, posts)), sizes)
    authors = split_rows(index.build_author_features(posts), sizes)
    tokens = split_rows(np.stack([get_token_embedding(*pair) for pair in embeddings]), sizes)
    columns = thread_posts, times, styles, authors, tokens, question_embeddings, contexts
    return list(map(ThreadFeatures, *columns, map(Timeline.from_thread, threads)))


def stack_questions(threads: Sequence[ThreadFeatures]) -> Array:
    """Return a row of `QUESTION_FEATURES` per thread."""
    return np.stack([thread.question_features for thread in threads])


def encode_cyclic_time(times: Array) -> Array:
    """Return a row of `CYCLIC_TIME_FEATURES` for each of `times`."""
    periods = np.array(list(PERIODS.values()))
    angles: Array = 2 * np.pi * times[:, None] / periods
    return stack_columns(np.sin(angles), np.cos(angles))
