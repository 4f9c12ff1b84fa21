"""Finds similar questions by exact search over embeddings that the worker keeps in memory."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from threading import Lock
from time import monotonic

import numpy as np
from django.db.models import F, Q
from numpy.typing import NDArray

from cqa_insights.history.events import PostKind, Question
from cqa_insights.insights.eligibility import ELIGIBLE_QUESTION
from cqa_insights.ml.features.embeddings import get_sentence_embedding
from cqa_insights.ml.neighbors import find_nearest_neighbors
from cqa_insights.ml.sources import FeatureSources
from cqa_insights.models import QuestionInsight, Vector
from cqa_insights.utils.bulk import chunked

MAX_INDEXED_QUESTIONS = 100_000
SPARE_CAPACITY = 10_000  # for the questions that arrive before the next rebuild
REBUILD_SECONDS = 3600  # a rebuild drops erased questions, and finds rows committed out of order
QUERY_BATCH_SIZE = 32
CANDIDATE_COUNT = 500  # the nearest questions among which eligible ones are selected
CURRENT_REVISION = Q(text_key=F("post__text_key"))

Neighbours = list[tuple[str, float]]  # question keys with cosine similarities, nearest first


class SimilarityIndex:
    """The sentence embeddings of the newest questions."""

    def __init__(self, encoder: str, dimension: int) -> None:
        self.encoder, self.built_at = encoder, monotonic()
        vectors = Vector.objects.filter(
            encoder=Vector.get_encoder_id(encoder), post__kind=PostKind.QUESTION
        )
        self.rows = vectors.values_list("pk", "post", "post__posted_at", "data")
        self.keys: list[str] = []
        self.positions: dict[str, int] = {}
        # After a backfill the last row is the oldest question's, which may not be indexed.
        self.last_row = vectors.values_list("pk", "post", "post__posted_at").order_by("pk").last()
        # The operating system allocates these pages only as they are written.
        self.embeddings = np.empty((MAX_INDEXED_QUESTIONS + SPARE_CAPACITY, dimension), np.float32)
        self.timestamps = np.empty(len(self.embeddings))
        newest = self.rows.filter(CURRENT_REVISION).order_by("-post__posted_at")
        self._add_rows(newest[:MAX_INDEXED_QUESTIONS].iterator())

    def load_new_rows(self) -> bool:
        """Add the rows stored after `last_row`. Return False if the index must be rebuilt."""
        if self.last_row is None or monotonic() - self.built_at > REBUILD_SECONDS:
            return False
        last_pk = self.last_row[0]
        newer = self.rows.filter(CURRENT_REVISION | Q(pk=last_pk), pk__gte=last_pk)
        rows = list(newer.order_by("pk")[:SPARE_CAPACITY])
        is_contiguous = bool(rows) and rows[0][:3] == self.last_row
        is_full = len(rows) == SPARE_CAPACITY or len(self.keys) + len(rows) > len(self.embeddings)
        if is_full or not is_contiguous:
            return False
        self._add_rows(rows[1:])
        return True

    def find_neighbours(
        self, questions: Sequence[Question], embeddings: NDArray[np.float16], count: int
    ) -> list[Neighbours]:
        """Return the `count` nearest earlier questions for each of `questions`."""
        size = len(self.keys)
        is_earlier = self.timestamps[:size] < np.array([[q.at.timestamp()] for q in questions])
        positions, cosines = find_nearest_neighbors(
            embeddings, self.embeddings[:size], count, is_earlier
        )
        return [
            [
                (self.keys[position], round(cosine, 3))
                for position, cosine in zip(*row, strict=True)
                if cosine > 0 and self.keys[position] != question.id
            ]
            for question, *row in zip(questions, positions.tolist(), cosines.tolist(), strict=True)
        ]

    def _add_rows(self, rows: Iterable[tuple[int, str, datetime, bytes | memoryview]]) -> None:
        for pk, key, asked_at, data in rows:
            position = self.positions.setdefault(key, len(self.keys))
            if position == len(self.keys):
                self.keys.append(key)
            self.embeddings[position] = get_sentence_embedding(np.frombuffer(data, np.float16))
            self.timestamps[position] = asked_at.timestamp()
            if self.last_row is None or pk > self.last_row[0]:
                self.last_row = (pk, key, asked_at)


_index: SimilarityIndex | None = None
_lock = Lock()  # a worker may use a thread pool


def find_similar_questions(
    questions: Sequence[Question], sources: FeatureSources, count: int = 10
) -> list[Neighbours]:
    """Return the `count` nearest earlier questions for each of `questions`, even private ones.

    Farther ones follow until `count` are eligible for readers, so that spam displaces none.
    """
    global _index
    if not questions:
        return []
    embeddings = np.stack([get_sentence_embedding(e) for e in sources.get_embeddings(questions)])
    candidates = []
    with _lock:
        if not (_index and _index.encoder == sources.encoder and _index.load_new_rows()):
            _index = None  # free the old index before building the new one
            _index = SimilarityIndex(sources.encoder, embeddings.shape[1])
        for start in range(0, len(questions), QUERY_BATCH_SIZE):
            batch = slice(start, start + QUERY_BATCH_SIZE)
            candidates += _index.find_neighbours(
                questions[batch], embeddings[batch], CANDIDATE_COUNT
            )
    return list(_select_neighbours(candidates, count))


def _select_neighbours(candidates: Sequence[Neighbours], count: int) -> Iterator[Neighbours]:
    """Yield the first `count` of each row of `candidates`, and its first `count` eligible ones."""
    window = 3 * count  # usually enough, and checked for all rows together
    ineligible = _find_ineligible({key for row in candidates for key, _ in row[:window]})
    for row in candidates:
        if sum(key not in ineligible for key, _ in row[:window]) < count:
            ineligible |= _find_ineligible({key for key, _ in row[window:]})
        eligible = [neighbour for neighbour in row if neighbour[0] not in ineligible]
        yield list(dict.fromkeys([*row[:count], *eligible[:count]]))


def _find_ineligible(keys: set[str]) -> set[str]:
    ineligible = QuestionInsight.objects.exclude(ELIGIBLE_QUESTION).values_list("pk", flat=True)
    return {key for chunk in chunked(keys) for key in ineligible.filter(pk__in=chunk)}
