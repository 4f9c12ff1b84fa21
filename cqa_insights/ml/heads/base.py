"""The interface of a model head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.estimators.curves import Curves
from cqa_insights.ml.estimators.parpp import ParppOutput
from cqa_insights.ml.examples import Example
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.heads.report import FitReport
from cqa_insights.ml.serialization import FittedModel

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle


@dataclass(frozen=True)
class PredictionBatch:
    """The input of `Head.predict`. Each of `threads` ends at the corresponding one of `times`."""

    bundle: "Bundle"
    threads: Sequence[ThreadFeatures]
    times: Sequence[datetime]

    @cached_property
    def timestamps(self) -> Array:
        return np.array([at.timestamp() for at in self.times])

    @cached_property
    def forecaster_output(self) -> tuple[Curves, ParppOutput]:
        """The forecaster's output, computed once for all the heads that read it."""
        times = list(self.timestamps[:, None])
        return self.bundle.forecaster.predict_with_parpp(self.threads, times)


class Head[Model: FittedModel](ABC):
    """Subclass this, and add an instance to `registry.HEADS`. Examples are oldest first."""

    name: str  # the key of its model in a bundle, of its model card entries, and of its output
    model_type: type[Model]
    metric: str  # the name of the loss that `evaluate` returns
    example_name = "questions"  # what `select_examples` returns, for "N more are needed"

    def select_examples(self, examples: Sequence[Example]) -> list[Example]:
        """Return the examples whose target is known. The other methods get only these."""
        return list(examples)

    def get_class_masks(self, examples: Sequence[Example]) -> dict[str, Array]:
        """Return a named mask over `examples` for each class that every data split must contain."""
        return {}

    @abstractmethod
    def fit(
        self, examples: Sequence[Example], bundle: "Bundle", starter: Model | None
    ) -> tuple[Model, FitReport]:
        """Fit and tune a model on `examples`.

        `bundle` has the models of the heads registered earlier. `starter` is this head's
        pretrained model, if there is one.
        """

    @abstractmethod
    def predict(self, batch: PredictionBatch) -> Sequence[Any] | Array:
        """Return one output per thread of `batch`.

        Unless `Prediction` has a field for it, the output must be convertible to JSON, and is
        stored in `Prediction.head_outputs`.
        """

    @abstractmethod
    def evaluate(self, examples: Sequence[Example], bundle: "Bundle") -> Array:
        """Return the loss of this head's model in `bundle` on each example. Lower is better.

        Promotion treats the losses as independent, and pairs those of two bundles by index.
        """

    def get_model(self, bundle: "Bundle") -> Model:
        model: Model = bundle.models[self.name]
        return model
