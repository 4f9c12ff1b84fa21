"""Batches of forecast curves, and the network that predicts them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from cqa_insights.ml.arrays import MINUTE_IN_HOURS, Array, logit, sigmoid
from cqa_insights.ml.devices import to_device_tensors
from cqa_insights.ml.estimators.dataset import Dataset
from cqa_insights.ml.estimators.networks import EnsembleLinear, EnsembleMLP, train_and_refit
from cqa_insights.ml.predictions import HORIZONS

HORIZON_HOURS = np.array(HORIZONS)
DAY_INDEX = HORIZONS.index(24)
BOTTLENECK_WIDTH = 4

# The statistics of the next day: log count, logit of any answer, and log median wait in hours.
# Bundles store these keys.
COUNT, PROBABILITY, WAIT = "count", "chance", "wait"


@dataclass(frozen=True)
class Curves:
    """The curves of `Forecast`, each shaped [row, horizon]."""

    expected: Array
    hazard: Array
    shape: Array

    def summarize_day(self) -> dict[str, Array]:
        """Return each row's `COUNT`, `PROBABILITY` and `WAIT`."""
        hazard, hours = np.pad(self.hazard, ((0, 0), (1, 0))), np.append(0, HORIZON_HOURS)
        probability = -np.expm1(-self.hazard[:, DAY_INDEX])
        median_hazard = -np.log1p(-probability / 2)[:, None]
        left = (self.hazard < median_hazard).sum(1, keepdims=True)
        low, high = (np.take_along_axis(hazard, left + i, 1) for i in (0, 1))
        wait = hours[left] + (median_hazard - low) / (high - low) * np.diff(hours)[left]
        return {
            COUNT: np.log(self.expected[:, DAY_INDEX] + 1e-4),
            PROBABILITY: logit(probability),
            WAIT: np.log(wait[:, 0] + MINUTE_IN_HOURS),
        }

    def rescale_to(self, summary: dict[str, Array]) -> "Curves":
        """Return the curves, rescaled so that `summarize_day` returns about `summary`."""
        # Forecasts are interpolated in hours but rescaled in log hours, so correct the error once.
        error = self._rescale_once(summary).summarize_day()[WAIT] - summary[WAIT]
        return self._rescale_once({**summary, WAIT: summary[WAIT] - error})

    def _rescale_once(self, summary: dict[str, Array]) -> "Curves":
        cdf = -np.expm1(-self.hazard[:, : DAY_INDEX + 1])
        logits = logit(cdf[:, :-1] / cdf[:, -1:])
        grid = np.log(HORIZON_HOURS[:DAY_INDEX] + MINUTE_IN_HOURS)
        shifts = [np.interp(w, grid, row) for w, row in zip(summary[WAIT], logits, strict=True)]
        shifted = sigmoid(logits - np.c_[shifts])
        conditional_cdf = np.pad(shifted, ((0, 0), (0, 1)), constant_values=1)
        probability = sigmoid(summary[PROBABILITY].clip(-12, 12))[:, None]
        first_day = -np.log1p(-conditional_cdf * probability)
        later = self.hazard[:, DAY_INDEX + 1 :] - self.hazard[:, DAY_INDEX, None]
        hazard = np.hstack([first_day, later + first_day[:, -1:]])
        count = np.exp(summary[COUNT].clip(-12, 9))[:, None]
        expected = self.expected * count / self.expected[:, DAY_INDEX, None]
        return Curves(np.maximum(expected, -np.expm1(-hazard)), hazard, self.shape)


class CurveNet(nn.Module):
    """Predicts, for each interval between horizons, its answer count and first-answer hazard."""

    def __init__(self, question_width: int, input_width: int) -> None:
        super().__init__()
        self.widths = [question_width, input_width - question_width]
        # A question recurs in all rows of its thread. The bottleneck prevents memorizing it.
        bottleneck = EnsembleLinear(question_width, BOTTLENECK_WIDTH, gain=0.2)
        self.question = nn.Sequential(nn.Dropout(0.2), bottleneck)
        self.dropout = nn.Dropout(0.05)
        self.body = EnsembleMLP(BOTTLENECK_WIDTH + self.widths[1], (48, 32), 3 * len(HORIZONS) + 2)
        self.base: Tensor
        self.register_buffer("base", torch.zeros(3, len(HORIZONS)))

    @classmethod
    def fit(
        cls, data: Dataset, is_observed: Array, question_width: int
    ) -> tuple[Curves, "CurveNet"]:
        """Return out-of-sample curves for the validation rows, and a network refitted on all."""
        weights = data.weights / data.weights.mean()
        *inputs, row_weights = to_device_tensors(data.x, data.y, is_observed, weights)

        def compute_loss(net: CurveNet, rows: Array) -> Tensor:
            return net.compute_loss(*(tensor[rows] for tensor in inputs)) @ row_weights[rows]

        def build_network() -> CurveNet:
            return cls(question_width, data.x.shape[1]).initialize_base(data.y, is_observed)

        holdout_net, net = train_and_refit(
            build_network, compute_loss, data.is_validation, learning_rate=3e-3, weight_decay=0.5
        )
        return holdout_net.predict(data.x[data.is_validation]), net

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log count, log hazard and log shape, each shaped [member, row, interval]."""
        question, activity = torch.split(x, self.widths, 1)
        encoded = self.question(question)
        activity = self.dropout(activity).expand(len(encoded), -1, -1)
        out = self.body(torch.cat([encoded, activity], -1))
        intercept, slope = out[..., -2:, None].unbind(-2)
        counts, hazards, shapes = (out[..., :-2].unflatten(-1, (3, -1)) / 2 + self.base).unbind(-2)
        trend = intercept + slope * torch.linspace(-1, 1, len(HORIZONS), device=x.device)
        return (counts + trend).clamp(-15, 8), (hazards + trend).clamp(-15, 3), shapes.clamp(-3, 5)

    def initialize_base(self, counts: Array, is_observed: Array) -> Self:
        """Set the output bias to the mean curves. The arguments are as for `compute_loss`."""
        increments = np.diff(counts, prepend=0) * is_observed
        at_risk = (counts - increments == 0) * is_observed
        rates = (increments.sum(0) + 0.1) / (is_observed.sum(0) + 1)
        hazards = (((increments > 0) * at_risk).sum(0) + 0.1) / (at_risk.sum(0) + 1)
        self.base = torch.tensor(np.log([rates, hazards, np.full(len(HORIZONS), 3)])).float()
        return self

    def compute_loss(self, x: Tensor, counts: Tensor, is_observed: Tensor) -> Tensor:
        """Return each row's loss. `counts` are cumulative, and censored unless `is_observed`."""
        log_increments, log_hazard, log_shape = self(x)
        mean, shape, hazard = log_increments.exp().cumsum(-1), log_shape.exp(), log_hazard.exp()
        count_loss = torch.lgamma(shape) - torch.lgamma(counts + shape) - shape * log_shape
        count_loss += (shape + counts) * (shape + mean).log() - counts * mean.log()
        count_loss += torch.lgamma(counts + 1)
        at_risk = nn.functional.pad(counts[:, :-1], (1, 0)) == 0
        wait_loss = torch.where(counts > 0, -(-torch.expm1(-hazard)).log(), hazard) * at_risk
        return ((count_loss / 6 + wait_loss) * is_observed).sum(-1).mean(0)  # type: ignore[no-any-return]

    @torch.inference_mode()
    def predict(self, x: Array) -> Curves:
        parts = [torch.stack(self(rows)).mean(1) for rows in torch.split(torch.from_numpy(x), 4096)]
        increments, hazard, shape = torch.cat(parts, 1).double().exp().numpy()
        return Curves(increments.cumsum(1), hazard.cumsum(1), shape)
