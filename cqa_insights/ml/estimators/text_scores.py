"""Ridge regressions on text alone, whose scores are input columns of the other estimators."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import field
from msgspec.structs import replace

from cqa_insights.history.facts import DAY
from cqa_insights.ml.arrays import Array, stack_columns
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.examples import Example
from cqa_insights.ml.features.names import add_prefix
from cqa_insights.ml.features.ngrams import build_ngram_matrix, compute_idf
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.features.timeline import PostCounter
from cqa_insights.ml.serialization import FittedModel, map_components

FOLD_COUNT = 5
AUXILIARY_TARGETS = (
    *("first_day_answers", "first_day_question_comments", "first_day_answer_comments"),
    *("engagement_percentile", "removed"),
)


class EmbeddingScaler(FittedModel, frozen=True):
    """Standardizes embeddings to zero mean, equal variances and a mean length of about one.

    A zero embedding stands for an empty text, and stays zero.
    """

    mean: np.ndarray
    scale: np.ndarray
    is_disabled: bool = field(default=False, name="blind")  # maps every embedding to zero

    @classmethod
    def fit(cls, embeddings: Array) -> "EmbeddingScaler":
        sample = embeddings[:: len(embeddings) // 5000 + 1].astype(np.float32)
        nonzero = sample[sample.any(1)] if sample.any() else sample
        root_width = embeddings.shape[1] ** 0.5
        std = np.maximum(nonzero.std(0), 0.1 / root_width)
        return cls(nonzero.mean(0), np.asarray(1 / std / root_width, np.float32))

    def transform(self, embeddings: Array) -> Array:
        if self.is_disabled:
            return np.zeros((len(embeddings), len(self.mean)), np.float32)
        scaled = embeddings.astype(np.float32)
        scaled -= self.mean
        scaled *= self.scale
        scaled[~embeddings.any(1)] = 0
        return scaled


def disable_embeddings[T](model: T) -> T:
    """Return a copy of `model` that ignores embeddings, and so accepts any encoder's."""
    return map_components(model, EmbeddingScaler, lambda scaler: replace(scaler, is_disabled=True))


class EmbeddingRegressor(FittedModel, frozen=True):
    scaler: EmbeddingScaler = field(name="centre")
    coefficients: np.ndarray  # a column per target

    @classmethod
    def fit(cls, embeddings: Array, targets: Array) -> tuple["EmbeddingRegressor", Array]:
        """Return the model, and its out-of-fold scores for `embeddings`."""
        scaler, y = EmbeddingScaler.fit(embeddings), _standardize_columns(targets)
        folds = np.array_split(np.arange(len(embeddings)), FOLD_COUNT)

        def get_inputs(fold: int) -> Array:
            return scaler.transform(embeddings[folds[fold]])

        grams, moments = [], []
        for fold, rows in enumerate(folds):
            x = get_inputs(fold)
            grams.append(x.T @ x)
            moments.append(x.T @ (y[rows] - y[rows].mean(0)))
        gram: Array = np.stack(grams).sum(0)
        moment: Array = np.stack(moments).sum(0)

        def fit_without(fold: int, l2: float) -> Array:
            penalty = l2 * np.eye(len(gram), dtype=np.float32)
            return np.linalg.solve(gram - grams[fold] + penalty, moment - moments[fold])

        coefficients, scores = _cross_fit(fit_without, get_inputs, y[folds[-1]], (3, 10, 30, 100))
        return cls(scaler, coefficients.astype(np.float32)), scores

    def predict(self, embeddings: Array) -> Array:
        return np.asarray(self.scaler.transform(embeddings) @ self.coefficients)


class TextRegressor(FittedModel, frozen=True):
    """Separate regressions on a question's embedding and on its hashed n-grams."""

    embedding_regressor: EmbeddingRegressor = field(name="by_vector")
    idf: np.ndarray = field(name="rarity")
    ngram_coefficients: np.ndarray = field(name="by_ngrams")

    @classmethod
    def fit(
        cls, examples: Sequence[Example], threads: Sequence[ThreadFeatures], targets: Array
    ) -> tuple["TextRegressor", Array]:
        """Return the model and its out-of-fold scores. `threads` has each example's features.

        Only the embedding is also regressed on `AUXILIARY_TARGETS`, which are often less noisy.
        """
        from scipy.sparse.linalg import lsqr

        targets = _center_by_forum(examples, targets)
        all_targets = stack_columns(targets, _build_auxiliary_targets(examples))
        embeddings, ngrams = _stack_embeddings(threads), [t.question_ngrams for t in threads]
        regressor, embedding_scores = EmbeddingRegressor.fit(embeddings, all_targets)
        idf = compute_idf(ngrams)
        x, y = build_ngram_matrix(ngrams, idf), _standardize_columns(targets)
        folds = np.array_split(np.arange(len(y)), FOLD_COUNT)

        def fit_without(fold: int, l2: float) -> Array:
            rows = np.delete(np.arange(len(y)), folds[fold])
            inputs, centered = x[rows], y[rows] - y[rows].mean(0)
            fits = (lsqr(inputs, t, l2**0.5, 1e-3, 1e-3, iter_lim=25)[0] for t in centered.T)
            return stack_columns(*fits)

        weights, scores = _cross_fit(fit_without, lambda i: x[folds[i]], y[folds[-1]], (1.5, 5))
        model = cls(regressor, idf, weights.astype(np.float16))
        return model, stack_columns(embedding_scores, scores)

    @staticmethod
    def get_feature_names_out(targets: Sequence[str]) -> tuple[str, ...]:
        """Return the names of the columns of `predict`, given those of the targets in `fit`."""
        embedding_names = add_prefix("embedding", (*targets, *AUXILIARY_TARGETS))
        return *embedding_names, *add_prefix("ngram", targets)

    def predict(self, threads: Sequence[ThreadFeatures]) -> Array:
        ngrams = build_ngram_matrix([thread.question_ngrams for thread in threads], self.idf)
        embedding_scores = self.embedding_regressor.predict(_stack_embeddings(threads))
        return stack_columns(embedding_scores, ngrams @ self._float32_coefficients)

    def scale_embeddings(self, threads: Sequence[ThreadFeatures]) -> Array:
        return self.embedding_regressor.scaler.transform(_stack_embeddings(threads))

    @cached_property
    def _float32_coefficients(self) -> Array:
        return self.ngram_coefficients.astype(np.float32)


def compute_residuals(y: Array, x: Array) -> Array:
    """Return the residuals of a ridge regression of `y` on `x`."""
    x, y = Scaler.fit(x).transform(x), y - y.mean()
    gram: Array = x.T @ x + 100 * np.eye(x.shape[1])
    coefficients: Array = np.linalg.solve(gram, x.T @ y)
    return np.asarray(y - x @ coefficients)


def _build_auxiliary_targets(examples: Sequence[Example]) -> Array:
    """Return the `AUXILIARY_TARGETS`, centered by forum, with unknown values set to the mean."""
    rows = []
    for example in examples:
        totals = example.features.timeline.get_totals(example.features.times[:1] + DAY)
        counts = np.log1p([example.first_day_answer_count, *totals[0, :, PostCounter.COMMENTS]])
        rows.append([*counts, example.engagement_percentile, example.removed])
    return np.ma.filled(_center_by_forum(examples, np.ma.masked_invalid(rows)), 0)


def _center_by_forum(examples: Sequence[Example], targets: Array) -> Array:
    """Subtract each forum's mean from `targets`, so that text models do not learn the forum."""
    forums, centered = np.array([example.forum for example in examples]), targets.copy()
    for forum in np.unique(forums):
        centered[forums == forum] -= targets[forums == forum].mean(0)
    return centered


def _stack_embeddings(threads: Sequence[ThreadFeatures]) -> Array:
    return np.stack([thread.question_embedding for thread in threads])


def _cross_fit(
    fit_without: Callable[[int, float], Array],
    get_inputs: Callable[[int], Any],
    last_fold_targets: Array,
    l2_candidates: Sequence[float],
) -> tuple[Array, Array]:
    """Select the L2 penalty on the last fold. Return mean coefficients and out-of-fold scores."""
    candidates = {l2: fit_without(FOLD_COUNT - 1, l2) for l2 in l2_candidates}
    x = get_inputs(FOLD_COUNT - 1)
    l2 = min(candidates, key=lambda l2: (x @ candidates[l2] - last_fold_targets).var(0).sum())
    fits = [*(fit_without(fold, l2) for fold in range(FOLD_COUNT - 1)), candidates[l2]]
    return np.mean(fits, 0), np.concatenate([get_inputs(i) @ fit for i, fit in enumerate(fits)])


def _standardize_columns(targets: Array) -> Array:
    return np.asarray((targets - targets.mean(0)) / (targets.std(0) + 1e-6), np.float32)
