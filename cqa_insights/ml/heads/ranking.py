"""Predict each answer's rank, quality, influence and risk."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cqa_insights.history.text import get_plain_text
from cqa_insights.ml.arrays import HOUR, Array, split_rows
from cqa_insights.ml.examples import Example
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.features.timeline import PostCounter
from cqa_insights.ml.heads.base import Head, PredictionBatch
from cqa_insights.ml.heads.ranker import AnswerList, Ranker, sample_answer_lists
from cqa_insights.ml.heads.report import FitReport
from cqa_insights.ml.predictions import AnswerPrediction, Risk

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle

MAX_TRAINING_THREADS = 30_000

# An overlooked answer was posted after the top-voted one, and is among the best at equal exposure.
OVERLOOKED_MIN_DELAY = HOUR
OVERLOOKED_MIN_MARGIN = 0.25  # over the thread's mean, as a logit
OVERLOOKED_QUANTILE = 0.9


class RankerHead(Head[Ranker]):
    name = "ranker"
    model_type = Ranker
    metric = "share of misordered pairs"
    example_name = "threads whose answers differ in score"

    def select_examples(self, examples: Sequence[Example]) -> list[Example]:
        ranked = [e for e in examples if len(set(e.final_scores[~np.isnan(e.final_scores)])) > 1]
        return ranked[-MAX_TRAINING_THREADS:]

    def fit(
        self, examples: Sequence[Example], bundle: "Bundle", starter: Ranker | None
    ) -> tuple[Ranker, FitReport]:
        return Ranker.fit(examples, bundle.forecaster, starter)

    def predict(self, batch: PredictionBatch) -> list[tuple[AnswerPrediction, ...]]:
        """Return each thread's answers, best first and deleted ones last."""
        threads, times = batch.threads, batch.timestamps
        ranked: list[tuple[AnswerPrediction, ...]] = [()] * len(threads)
        answered = [index for index, thread in enumerate(threads) if len(thread.posts) > 1]
        if not answered:
            return ranked
        _, parpp_output = batch.forecaster_output
        influences = {index: parpp_output.get_influence(index) for index in answered}
        lists = [AnswerList.from_thread(threads[i], times[i], influences[i]) for i in answered]
        equalized = [answers.equalize_exposure() for answers in lists]
        scores = self.get_model(batch.bundle).predict([*lists, *equalized])
        texts = [get_plain_text(post) for i in answered for post in threads[i].posts[1:]]
        sizes = [len(answers.features) for answers in lists]
        risks = split_rows(batch.bundle.removal.spam_detector.predict(texts), sizes)
        for n, i in enumerate(answered):
            ranked[i] = _rank_answers(
                threads[i], times[i], scores[n], scores[len(lists) + n], influences[i][1:], risks[n]
            )
        return ranked

    def evaluate(self, examples: Sequence[Example], bundle: "Bundle") -> Array:
        """Return each thread's proportion of answer pairs in the wrong order. A tie counts half."""
        samples = sample_answer_lists(examples, bundle.forecaster)
        scores = self.get_model(bundle).predict([s.answers for s in samples]) if samples else []
        errors = defaultdict(list)
        for (index, _, selected, targets), z in zip(samples, scores, strict=True):
            differences = (z[selected, None] - z[selected])[targets[:, None] > targets]
            errors[index].append((1 - np.sign(differences).mean()) / 2)
        return np.array([np.mean(thread_errors) for thread_errors in errors.values()])


def _rank_answers(
    thread: ThreadFeatures,
    at: float,
    scores: Array,
    equalized_scores: Array,
    influence: Array,
    risks: Array,
) -> tuple[AnswerPrediction, ...]:
    """Build the predictions for the answers of `thread`. Each array has a value per answer."""
    counters = thread.timeline.get_post_counters(at, len(thread.posts))[1:]
    is_deleted = counters[:, PostCounter.DELETED] > 0
    is_overlooked = _find_overlooked(thread.times[1:], counters, equalized_scores) & ~is_deleted
    quality, influence = np.exp(equalized_scores - equalized_scores.max()), influence + 1e-12
    rows = zip(
        [post.id for post in thread.posts[1:]],
        scores.tolist(),
        (quality / quality.sum()).tolist(),
        (influence / influence.sum()).tolist(),
        is_overlooked.tolist(),
        map(Risk, risks.tolist(), risks.tolist(), thread.is_newcomer[1:].tolist()),
        strict=True,
    )
    predictions = [AnswerPrediction(*row) for row in rows]
    return tuple(predictions[index] for index in np.lexsort((-scores, is_deleted)))


def _find_overlooked(times: Array, counters: Array, scores: Array) -> Array:
    is_late = times >= times[counters[:, PostCounter.SCORE].argmax()] + OVERLOOKED_MIN_DELAY
    quantile = float(np.quantile(scores, OVERLOOKED_QUANTILE))
    is_top = scores >= max(quantile, scores.mean() + OVERLOOKED_MIN_MARGIN)
    return np.asarray(is_late & is_top & (counters[:, PostCounter.ACCEPTED] == 0))
