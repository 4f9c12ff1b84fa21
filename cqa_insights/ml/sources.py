"""The inputs of feature extraction that a thread does not contain."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cqa_insights.history.events import Post
from cqa_insights.history.facts import Fact, FactQuery
from cqa_insights.ml.features.embeddings import Embedding


@dataclass(frozen=True)
class FeatureSources:
    """Backed by the database on a live forum, and by memory in a backtest."""

    encoder: str
    get_embeddings: Callable[[Sequence[Post]], list[Embedding]]
    get_facts: Callable[[list[FactQuery]], Iterable[Fact]]  # may return a superset
