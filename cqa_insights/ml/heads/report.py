"""The results of fitting a head: a report, or an error if there is too little data."""

from dataclasses import dataclass, field
from datetime import datetime

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.estimators.stacking import ValidationResult
from cqa_insights.ml.examples import VALIDATION_FRACTION, Example, get_validation_mask
from cqa_insights.ml.predictions import HeadCard

MIN_HOLDOUT_SIZE = 20  # of a validation or test set
MIN_CLASS_SIZE = 4  # in each data split


class InsufficientDataError(Exception):
    """`missing` estimates how many more examples of each named kind are needed."""

    def __init__(self, holdout_size: int, missing: dict[str, int]) -> None:
        super().__init__(holdout_size, missing)
        self.holdout_size, self.missing = holdout_size, missing


@dataclass(frozen=True)
class FitReport:
    example_count: int
    metrics: dict[str, float] = field(default_factory=dict)
    member_weights: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_tasks(cls, example_count: int, results: dict[str, ValidationResult]) -> "FitReport":
        """Report each ensemble member's loss and weight in `results` as "task.member"."""
        losses = {f"{t}.{m}": v for t, r in results.items() for m, v in r.losses.items()}
        weights = {f"{t}.{m}": v for t, r in results.items() for m, v in r.weights.items()}
        return cls(example_count, losses, weights)

    @classmethod
    def from_classifier(
        cls, examples: list[Example], labels: Array, result: ValidationResult
    ) -> "FitReport":
        """Report the AUC and log losses of a classifier fitted on `examples` and `labels`."""
        from sklearn.metrics import roc_auc_score

        auc = float(roc_auc_score(labels[get_validation_mask(examples)], result.scores))
        losses = {f"log_loss.{member}": loss for member, loss in result.losses.items()}
        return cls(len(examples), {"auc": auc, **losses}, result.weights)

    def to_card(self, trained_until: datetime | None) -> HeadCard:
        """Return the head's entry in a model card. `trained_until` is None for a starter."""
        return HeadCard(
            trained_until=trained_until,
            example_count=self.example_count,
            metrics={name: round(value, 4) for name, value in self.metrics.items()},
            member_weights={name: round(value, 3) for name, value in self.member_weights.items()},
        )


def check_sample_sizes(is_validation: Array, *class_masks: Array) -> None:
    """Raise `InsufficientDataError` if `is_validation` or one of `class_masks` selects too few."""
    size = int(is_validation.sum())
    deficits = [MIN_HOLDOUT_SIZE - size, *(MIN_CLASS_SIZE - int(m.sum()) for m in class_masks)]
    if max(deficits) > 0:
        raise InsufficientDataError(size, {"outcomes": round(max(deficits) / VALIDATION_FRACTION)})
