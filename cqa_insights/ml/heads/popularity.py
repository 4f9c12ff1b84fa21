"""Predict the probability that a question ends in the forum's top 20% (after Liu et al., 2014)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import field

from cqa_insights.history.facts import MAX_POST_AGE
from cqa_insights.ml.arrays import HOUR, Array, logit, sigmoid
from cqa_insights.ml.estimators.dataset import LOGISTIC, Dataset
from cqa_insights.ml.estimators.stacking import StackingEnsemble
from cqa_insights.ml.examples import (
    COHORT_SIZE,
    POPULAR_QUANTILE,
    Example,
    get_sample_weights,
    get_validation_mask,
)
from cqa_insights.ml.features.activity import ACTIVITY_FEATURES, stack_activity
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.features.timeline import PostCounter
from cqa_insights.ml.heads.base import Head, PredictionBatch
from cqa_insights.ml.heads.classifier import QuestionClassifier
from cqa_insights.ml.heads.report import FitReport
from cqa_insights.ml.serialization import FittedModel

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle

MAX_ACTIVITY_THREADS = 15_000  # the newest, on which the activity model is fitted
SAMPLES_PER_THREAD = 4
ABOVE_CUTOFF_PROBABILITY = 0.95  # below 1, as votes can be retracted and the cutoff changes


class PopularityModel(FittedModel, frozen=True):
    classifier: QuestionClassifier = field(name="at_posting")
    activity_model: StackingEnsemble = field(name="growing")  # reads `feature_names_in_`
    # Engagement above this is in the forum's top 20%. A starter has none.
    engagement_cutoff: float | None = field(default=None, name="bar")

    feature_names_in_ = (*QuestionClassifier.feature_names_in_, *ACTIVITY_FEATURES)

    @classmethod
    def fit(
        cls, examples: Sequence[Example], starter: "PopularityModel | None"
    ) -> tuple["PopularityModel", FitReport]:
        examples = PopularityHead().select_examples(examples)
        labels = np.array([example.popular for example in examples])
        percentiles = np.array([example.engagement_percentile for example in examples])
        classifier, result, x = QuestionClassifier.fit(
            examples,
            [example.features for example in examples],
            labels,
            starter.classifier if starter else None,
            # A uniform percentile's fourth power has the labels' mean, and is more informative.
            soft_labels=0.3 * labels + 0.7 * percentiles**4,
        )
        newest = slice(-MAX_ACTIVITY_THREADS, None)
        activity_model = _fit_activity_model(examples[newest], x[newest])
        engagements = [example.engagement for example in examples[-COHORT_SIZE:]]
        cutoff = float(np.quantile(engagements, POPULAR_QUANTILE)) if starter else None
        report = FitReport.from_classifier(examples, labels, result)
        return cls(classifier, activity_model, cutoff), report

    def predict(self, threads: Sequence[ThreadFeatures], times: Array) -> Array:
        """Return each thread's probability at the corresponding one of `times`.

        It starts at the classifier's, and approaches the activity model's as events accumulate.
        """
        queries = list(zip(threads, times, strict=True))
        questions = self.classifier.build_matrix(threads)
        x = stack_activity(threads, questions, [np.array([t.times[0], at]) for t, at in queries])
        initial, current = self.activity_model.predict(x, {}).reshape(-1, 2).T
        events = [
            t.count_posts(at) + t.timeline.times.searchsorted(at, "right") for t, at in queries
        ]
        correction = self.classifier.predict_logits(threads, questions) - initial
        probabilities = sigmoid(current + correction / np.sqrt(events))
        if self.engagement_cutoff is not None:
            is_above = [_get_engagement(t, at) > self.engagement_cutoff for t, at in queries]
            probabilities[is_above] = probabilities[is_above].clip(min=ABOVE_CUTOFF_PROBABILITY)
        return probabilities


class PopularityHead(Head[PopularityModel]):
    name = "popularity"
    model_type = PopularityModel
    metric = "log loss"
    example_name = "questions with a final score"

    def select_examples(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if not np.isnan(example.popular)]

    def get_class_masks(self, examples: Sequence[Example]) -> dict[str, Array]:
        return {"popular questions": np.array([example.popular for example in examples], bool)}

    def fit(
        self, examples: Sequence[Example], bundle: "Bundle", starter: PopularityModel | None
    ) -> tuple[PopularityModel, FitReport]:
        return PopularityModel.fit(examples, starter)

    def predict(self, batch: PredictionBatch) -> list[float]:
        return list(self.get_model(batch.bundle).predict(batch.threads, batch.timestamps).tolist())

    def evaluate(self, examples: Sequence[Example], bundle: "Bundle") -> Array:
        """Return each question's log loss at the time of posting."""
        logits = self.get_model(bundle).classifier.predict_logits([e.features for e in examples])
        clipped = logit(sigmoid(logits))
        return LOGISTIC.loss(clipped, np.array([example.popular for example in examples]))


def _get_engagement(thread: ThreadFeatures, at: float) -> float:
    """Return the question's score plus bookmarks at `at`, or at `MAX_POST_AGE` if earlier."""
    at = min(at, thread.times[0] + MAX_POST_AGE)
    counters = thread.timeline.get_post_counters(at, len(thread.posts))[0]
    return float(counters[PostCounter.SCORE] + counters[PostCounter.BOOKMARKS])


def _fit_activity_model(examples: Sequence[Example], questions: Array) -> StackingEnsemble:
    """Fit on each thread at posting and at log-uniform ages. `questions` has a row per example."""
    shape = len(examples), SAMPLES_PER_THREAD
    ages = np.exp(np.random.default_rng(0).uniform(np.log(0.1), np.log(720), shape)) * HOUR
    ages[:, 0] = 0
    times = [
        np.minimum(example.features.times[0] + row, example.observed_until)
        for example, row in zip(examples, ages, strict=True)
    ]
    data = Dataset(
        stack_activity([example.features for example in examples], questions, times),
        np.repeat([example.popular for example in examples], SAMPLES_PER_THREAD),
        get_sample_weights(examples).repeat(SAMPLES_PER_THREAD) / 2,
        get_validation_mask(examples).repeat(SAMPLES_PER_THREAD),
    )
    return StackingEnsemble.fit(data, LOGISTIC, {})[0]
