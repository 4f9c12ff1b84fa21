"""Predict the probability that moderators remove a question."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from msgspec import field

from cqa_insights.history.text import get_plain_text
from cqa_insights.ml.arrays import Array, logit, sigmoid
from cqa_insights.ml.detectors.spam import SpamDetector, combine_noisy_or
from cqa_insights.ml.estimators.dataset import LOGISTIC
from cqa_insights.ml.examples import Example, get_validation_mask
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.heads.base import Head, PredictionBatch
from cqa_insights.ml.heads.classifier import QuestionClassifier
from cqa_insights.ml.heads.report import FitReport
from cqa_insights.ml.predictions import Risk
from cqa_insights.ml.serialization import FittedModel

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle

FALSE_POSITIVE_RATE = 0.04  # the proportion of kept questions that the default threshold flags
MIN_THRESHOLD = 0.2  # a lower one flags needlessly on a forum that removes little
MAX_THRESHOLD = 0.85  # a higher one misses junk
LOCAL_OBJECTIVE = replace(LOGISTIC, drift_correction=1)  # changes in moderation standards persist
MAX_FINE_TUNING_POSTS = 5000  # the newest of each kind


class RemovalModel(FittedModel, frozen=True):
    """Combines the forum's standards for questions with a spam detector, which scores any post."""

    classifier: QuestionClassifier = field(name="standards")
    spam_detector: SpamDetector = field(name="screen")
    # The median `AUTHOR_FEATURES` of returning askers with no removed posts.
    reference_author: np.ndarray = field(name="regular")
    threshold: float

    @classmethod
    def fit(
        cls, examples: Sequence[Example], detector: SpamDetector, starter: "RemovalModel | None"
    ) -> tuple["RemovalModel", FitReport]:
        examples = RemovalHead().select_examples(examples)
        threads = [example.labeled_features for example in examples]
        labels = np.array([example.removed for example in examples])
        pretrained = starter.classifier if starter else None
        objective = LOCAL_OBJECTIVE if starter else LOGISTIC
        classifier, result, _ = QuestionClassifier.fit(
            examples, threads, labels, pretrained, objective=objective
        )
        validation_size = int(get_validation_mask(examples).sum())
        risks = _combine_risks(result.scores, detector, threads[-validation_size:])
        kept_risks: Array = risks[labels[-validation_size:] == 0]
        quantile = float(np.quantile(kept_risks, 1 - FALSE_POSITIVE_RATE))
        threshold = min(max(quantile, MIN_THRESHOLD), MAX_THRESHOLD)
        if starter:  # when a starter is built, `detector` was fitted on these same posts
            detector = _fine_tune_detector(detector, examples)
        model = cls(classifier, detector, _compute_reference_author(threads), threshold)
        return model, FitReport.from_classifier(examples, labels, result)

    def predict(self, threads: Sequence[ThreadFeatures]) -> Array:
        """Return each question's probability of removal."""
        return _combine_risks(self.classifier.predict_logits(threads), self.spam_detector, threads)

    def substitute_reference_author(self, thread: ThreadFeatures) -> ThreadFeatures:
        """Return a copy of `thread` whose asker has the features of `reference_author`."""
        return replace(thread, authors=np.vstack([self.reference_author, thread.authors[1:]]))


class RemovalHead(Head[RemovalModel]):
    name = "removal"
    model_type = RemovalModel
    metric = "log loss"
    example_name = "kept or removed questions"

    def select_examples(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if not np.isnan(example.removed)]

    def get_class_masks(self, examples: Sequence[Example]) -> dict[str, Array]:
        is_removed = np.array([example.removed for example in examples], bool)
        return {"removed questions": is_removed, "kept questions": ~is_removed}

    def fit(
        self, examples: Sequence[Example], bundle: "Bundle", starter: RemovalModel | None
    ) -> tuple[RemovalModel, FitReport]:
        assert starter, "fitting needs the spam detector of `starter`"
        return RemovalModel.fit(examples, starter.spam_detector, starter)

    def predict(self, batch: PredictionBatch) -> list[Risk]:
        """Return each question's risk. A newcomer's is also scored with the reference author."""
        model, threads = self.get_model(batch.bundle), batch.threads
        newcomers = [index for index, thread in enumerate(threads) if thread.is_newcomer[0]]
        substituted = [model.substitute_reference_author(threads[index]) for index in newcomers]
        risks = model.predict([*threads, *substituted]).tolist()
        reference_risks = dict(zip(newcomers, risks[len(threads) :], strict=True))
        return [
            Risk(risk, min(risk, reference_risks.get(index, risk)), index in reference_risks)
            for index, risk in enumerate(risks[: len(threads)])
        ]

    def evaluate(self, examples: Sequence[Example], bundle: "Bundle") -> Array:
        risks = self.get_model(bundle).predict([example.labeled_features for example in examples])
        return LOGISTIC.loss(logit(risks), np.array([example.removed for example in examples]))


def _combine_risks(
    logits: Array, detector: SpamDetector, threads: Sequence[ThreadFeatures]
) -> Array:
    texts = [get_plain_text(thread.question) for thread in threads]
    return combine_noisy_or(sigmoid(logits), detector.predict(texts))


def _compute_reference_author(threads: Sequence[ThreadFeatures]) -> Array:
    eligible = [
        t for t in threads if not t.is_newcomer[0] and not t.get_author_column("removal_count")[0]
    ]
    askers: Array = np.stack([thread.authors[0] for thread in eligible or threads[:1]])
    median: Array = np.median(askers, 0)
    return median.astype(np.float32)


def _fine_tune_detector(detector: SpamDetector, examples: Sequence[Example]) -> SpamDetector:
    """Fine-tune on answers and kept questions. Most removed questions are not spam."""
    questions = [(e.labeled_features.question, False) for e in examples if not e.removed]
    answers = [pair for example in examples for pair in example.answer_labels]
    pairs = [*questions[-MAX_FINE_TUNING_POSTS:], *answers[-MAX_FINE_TUNING_POSTS:]]
    labels = np.array([is_removed for _, is_removed in pairs], float)
    return detector.fine_tune([get_plain_text(post) for post, _ in pairs], labels)
