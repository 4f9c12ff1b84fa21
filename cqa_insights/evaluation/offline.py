"""Provide feature sources for an in-memory history, without a database."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path

from cqa_insights.evaluation.vector_cache import VectorCache
from cqa_insights.history.facts import Fact, FactQuery, extract_facts
from cqa_insights.history.threads import Thread
from cqa_insights.ml.pretrained.encoder import Encoder
from cqa_insights.ml.sources import FeatureSources


class FactIndex:
    """Answer fact queries from sorted in-memory lists, one for each subject."""

    def __init__(self, threads: Iterable[Thread]) -> None:
        self._records: dict[str, list[Fact]] = defaultdict(list)
        for thread in threads:
            for fact in extract_facts(thread):
                self._records[fact.subject].append(fact)
        for record in self._records.values():
            record.sort()

    def __call__(self, queries: list[FactQuery]) -> Iterator[Fact]:
        for subject, *time_range, limit in queries:
            record = self._records.get(subject, [])
            start, end = (bisect_left(record, at, key=attrgetter("at")) for at in time_range)
            yield from record[max(start - limit, 0) : end]


def open_vector_cache(
    encoder: str, directory: Path | None = None, *, progress: bool = False
) -> VectorCache:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return VectorCache(Encoder(encoder), directory or root / "cqa_insights", progress=progress)


def build_offline_sources(threads: Iterable[Thread], cache: VectorCache) -> FeatureSources:
    return FeatureSources(cache.encoder.name, cache, FactIndex(threads))
