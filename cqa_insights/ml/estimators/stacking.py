"""Stack boosted trees, a linear model and a head's other members, weighted on validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from msgspec import field

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.estimators.dataset import Dataset, Objective
from cqa_insights.ml.estimators.linear import LinearModel, fit_coefficients
from cqa_insights.ml.estimators.trees import BoostedTrees
from cqa_insights.ml.serialization import FittedModel

STARTER = "starter"
STARTER_PSEUDO_COUNT = 300  # in the prior, the starter is worth this many local examples
PRIOR_TEMPERATURE = 0.05  # a loss greater by this proportion divides the prior weight by e
PRIOR_PRECISION = 150  # the inverse variance of the weights around their prior
MAX_ROUNDS = 600
L2_CANDIDATES = (30.0, 300.0, 3000.0)
MAX_LINEAR_ROWS = 60_000


class StackingWeights(FittedModel, frozen=True):
    """A non-negative weighted sum of the members' raw scores. Fitting it also calibrates it."""

    weights: dict[str, float]
    intercept: float

    @classmethod
    def fit(
        cls,
        member_scores: Mapping[str, Array],
        validation: Dataset,
        objective: Objective,
        training_size: float,
    ) -> "StackingWeights":
        """Fit on the members' scores for `validation`. `training_size` discounts the starter."""
        scores = np.column_stack(list(member_scores.values())).astype(np.float64)
        is_local = np.array([name != STARTER for name in member_scores])
        drifts = np.array([_estimate_drift(z, validation, objective) for z in scores.T[is_local]])
        corrected = (scores[:, is_local] + drifts).T
        losses = np.array([validation.compute_loss(objective, z) for z in corrected]) + 1e-6
        local_prior = np.exp((1 - losses / losses.min()) / PRIOR_TEMPERATURE)
        local_prior /= local_prior.sum()
        starter_prior = STARTER_PSEUDO_COUNT / (STARTER_PSEUDO_COUNT + training_size)
        prior = np.full(len(is_local), starter_prior)
        prior[is_local] = local_prior if is_local.all() else (1 - starter_prior) * local_prior

        means = np.average(scores, 0, validation.weights)
        offset = (means[is_local] + drifts) @ local_prior
        *weights, bias = fit_coefficients(
            np.column_stack([scores - means, np.ones(len(scores))]),
            validation.y,
            validation.weights / (losses.min() if objective.normalize_loss else 1),
            objective,
            np.append(np.full(len(is_local), PRIOR_PRECISION), 1),
            prior=np.append(prior, 0),
            offset=offset,
            bounds=[*[(0, None)] * len(member_scores), (None, None)],
        )
        named = {name: float(weight) for name, weight in zip(member_scores, weights, strict=True)}
        transient_drift = (1 - objective.drift_correction) * drifts @ local_prior
        return cls(named, float(offset + bias - means @ weights - transient_drift))

    def predict(self, member_scores: Mapping[str, Array]) -> Array:
        terms = (weight * member_scores[name] for name, weight in self.weights.items() if weight)
        return np.asarray(sum(terms, np.full(len(member_scores["trees"]), self.intercept)))


@dataclass(frozen=True)
class ValidationResult:
    """The validation results of an ensemble whose members saw only the training rows."""

    scores: Array  # the stacked raw scores
    losses: dict[str, float]  # of each member, and of the ensemble under "blend"
    weights: dict[str, float]


class StackingEnsemble(FittedModel, frozen=True):
    trees: BoostedTrees
    linear: LinearModel
    stacking: StackingWeights = field(name="blend")

    @classmethod
    def fit(
        cls,
        data: Dataset,
        objective: Objective,
        other_scores: Mapping[str, Array],
        validation_labels: Array | None = None,
    ) -> tuple["StackingEnsemble", ValidationResult]:
        """Select hyperparameters and weights on the validation rows, then refit on all rows.

        `other_scores` are the other members' scores for the validation rows. If `data.y` is a
        smoothed target, pass the true ones as `validation_labels`, to fit the weights on.
        """
        training, validation = data.split()
        trees = BoostedTrees.fit(training, objective, MAX_ROUNDS, validation)
        sample = _subsample_rows(training)
        linear = {
            l2: LinearModel.fit(sample, objective, l2).predict(validation.x) for l2 in L2_CANDIDATES
        }
        l2 = min(linear, key=lambda l2: validation.compute_loss(objective, linear[l2]))

        members = {**other_scores, "trees": trees.predict(validation.x), "linear": linear[l2]}
        if validation_labels is not None:
            validation = replace(validation, y=validation_labels)
        stacking = StackingWeights.fit(members, validation, objective, training.weights.sum())
        scores = stacking.predict(members)
        members["blend"] = scores
        losses = {name: validation.compute_loss(objective, z) for name, z in members.items()}

        final_trees = BoostedTrees.fit(data, objective, round(trees.booster.num_trees() * 1.15))
        final_linear = LinearModel.fit(_subsample_rows(data), objective, l2)
        result = ValidationResult(scores, losses, stacking.weights)
        return cls(final_trees, final_linear, stacking), result

    def predict(self, x: Array, other_scores: Mapping[str, Array]) -> Array:
        """Return raw scores for `x`, given the other members' scores for the same rows."""
        scores = {"trees": self.trees.predict(x), "linear": self.linear.predict(x)}
        return self.stacking.predict({**other_scores, **scores})

    @property
    def needs_starter(self) -> bool:
        return self.stacking.weights.get(STARTER, 0) > 0


def _estimate_drift(scores: Array, data: Dataset, objective: Objective) -> float:
    """Return the constant that, added to `scores`, minimizes their loss on `data`."""
    ones = np.ones((len(scores), 1))
    return float(fit_coefficients(ones, data.y, data.weights, objective, 1, offset=scores)[0])


def _subsample_rows(data: Dataset) -> Dataset:
    """Return at most `MAX_LINEAR_ROWS` evenly spaced rows, with about the same total weight."""
    step = len(data.y) // MAX_LINEAR_ROWS + 1
    sample = data.select_rows(slice(None, None, step))
    return replace(sample, weights=sample.weights * step)
