"""Model outputs and model cards as plain data. The web process imports this, so it has no numpy."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from math import exp, log, log1p
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import force_setattr, replace

# Increment when facts, features or the heads' weights change their meaning.
FEATURE_VERSION = 3

# A forecast is stored at these hours after it was made, and interpolated between them.
HORIZONS = (1 / 60, 0.05, 0.125, 0.25, 0.5, 1, 2, 4, 8, 14, 24, 48, 96, 168, 336, 720)
_KNOTS = (0, *HORIZONS)

ReasonCode = Literal[
    "spam",  # resembles advertising; spans mark the passages
    "junk",  # keyboard mashing or repetition
    "links",  # spans mark the URLs
    "wording",  # resembles what this forum removes; spans mark the passages
    "short",
    "shouting",
    "topic",  # questions on its topics are often removed
    "author_record",  # the author's earlier posts were removed or voted down
]


class Outlook(Struct, frozen=True):
    """The distribution of the answer count within a horizon. The field names are public API."""

    expected: float
    low: int  # 10% quantile
    high: int  # 90% quantile
    chance: float  # the probability of at least one answer


class Forecast(Struct, frozen=True):
    """A thread's future answers, as curves over `HORIZONS` that start at `at`."""

    at: datetime
    expected: tuple[float, ...]  # the expected cumulative answer count
    hazard: tuple[float, ...]  # the cumulative hazard of the first answer
    shape: tuple[float, ...]  # of the negative binomial that counts answers after the first

    def get_outlook(self, hours: float, now: datetime | None = None) -> Outlook:
        """Return the outlook for the `hours` after `now`, given no answer since `at`."""
        start = self._get_elapsed_hours(now)
        start_count, start_hazard, _ = self._interpolate_curves(start)
        end_count, end_hazard, shape = self._interpolate_curves(start + hours)
        # The gamma-Poisson update: an interval without answers is evidence of a low rate.
        expected = (end_count - start_count) * shape / (shape + start_count)
        probability = min(1 - exp(start_hazard - end_hazard), expected)
        low, high = _compute_quantiles(expected, probability, shape, (0.1, 0.9))
        return Outlook(expected, low, high, probability)

    def get_median_wait(self, hours: float, now: datetime | None = None) -> float:
        """Return the median hours from `now` to the next answer, given one within `hours`."""
        start = self._get_elapsed_hours(now)
        _, start_hazard, _ = self._interpolate_curves(start)
        _, end_hazard, _ = self._interpolate_curves(start + hours)
        median_hazard = start_hazard - log((1 + exp(start_hazard - end_hazard)) / 2)
        left, right, fraction = _find_interval((0, *self.hazard), median_hazard)
        median = _KNOTS[left] + fraction * (_KNOTS[right] - _KNOTS[left])
        return min(max(median - start, 0), hours)

    def round_for_storage(self) -> "Forecast":
        """Return a copy rounded to five significant digits."""
        curves = (self.expected, self.hazard, self.shape)
        return Forecast(self.at, *(tuple(float(f"{x:.5g}") for x in curve) for curve in curves))

    def _interpolate_curves(self, hours: float) -> tuple[float, float, float]:
        """Return `expected`, `hazard` and `shape` at `hours` after `at`."""
        if hours < HORIZONS[0]:
            fraction = hours / HORIZONS[0]
            return fraction * self.expected[0], fraction * self.hazard[0], self.shape[0]
        left, right, fraction = _find_interval(HORIZONS, hours)
        expected, hazard, shape = self.expected, self.hazard, self.shape
        return (
            expected[left] + fraction * (expected[right] - expected[left]),
            hazard[left] + fraction * (hazard[right] - hazard[left]),
            shape[left] + fraction * (shape[right] - shape[left]),
        )

    def _get_elapsed_hours(self, now: datetime | None) -> float:
        return max((now - self.at).total_seconds() / 3600, 0) if now else 0


class Risk(Struct, frozen=True):
    """The probability that moderators remove a post."""

    value: float
    # `value` without the penalty for a newcomer's empty record. The queue flags on this.
    on_merit: float
    newcomer: bool


class Reason(Struct, frozen=True):
    code: ReasonCode
    weight: float  # the decrease in risk when the cause is ablated
    spans: tuple[tuple[int, int], ...] = ()  # start and end in `get_plain_text(post).full`


class AnswerPrediction(Struct, frozen=True):
    id: str
    merit: float  # the ranker's score; higher ranks first
    quality: float  # the softmax of the ranker's scores when all answers have equal exposure
    influence: float  # its proportion of PARPP's posterior attention, over the whole thread
    overlooked: bool
    risk: Risk


class Prediction(Struct, frozen=True):
    """The outputs of all heads for one thread at one time."""

    forecast: Forecast
    popularity: float  # the probability of ending in the forum's top 20% by engagement
    risk: Risk
    answers: tuple[AnswerPrediction, ...]  # best first, deleted ones last
    head_outputs: dict[str, Any] = {}  # JSON values, by name, of the heads with no field above


class HeadCard(Struct, frozen=True, kw_only=True):
    """The provenance and validation results of one head's model."""

    trained_until: datetime | None = None  # None for the starter
    example_count: int = field(default=0, name="examples")
    metrics: dict[str, float] = field(default_factory=dict, name="figures")  # such as "auc"
    member_weights: dict[str, float] = field(default_factory=dict, name="blend")


class Verdict(Struct, frozen=True, kw_only=True):
    """The result of comparing one head's candidate with its live model."""

    promoted: bool
    cause: Literal["better", "not_better", "too_few_outcomes", "new_encoder", "first_model"]
    outcomes: int  # the size of the test set
    metric: str = "loss"
    loss: float | None = None  # the candidate's, on the test set; lower is better
    live_loss: float | None = None
    margin: float | None = None  # by how much `loss` had to be below `live_loss`
    missing: dict[str, int] = {}  # about how many more examples of each kind are needed

    def format_missing(self) -> str:
        """Return `missing` in English, such as "removed questions: 9 more"."""
        return "; ".join(f"{name}: {count:,} more" for name, count in self.missing.items())


class ModelCard(Struct, frozen=True, kw_only=True):
    encoder: str
    encoder_revision: str = ""  # a Hub commit; empty for a directory
    feature_version: int
    threshold: float  # the default risk from which a post is flagged
    waiting_hours: float  # the age at which a post that was not removed is labeled as kept
    heads: dict[str, HeadCard] = field(name="groups")
    verdicts: dict[str, Verdict] = {}
    credit: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "heads", _upgrade_head_cards(self.heads))
        force_setattr(self, "verdicts", upgrade_verdicts(self.verdicts))


def upgrade_verdicts(verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """Rename the "answers" verdict of an older run, which compared forecasts alone."""
    return {"forecast" if name == "answers" else name: v for name, v in verdicts.items()}


def _upgrade_head_cards(cards: dict[str, HeadCard]) -> dict[str, HeadCard]:
    """Split the "answers" entry of an older model card into "forecast" and "ranker"."""
    if not (card := cards.get("answers")):
        return cards

    def select_card(is_ranker: bool) -> HeadCard:
        metrics, weights = (
            {name: v for name, v in values.items() if name.startswith("ranking.") == is_ranker}
            for values in (card.metrics, card.member_weights)
        )
        return replace(card, metrics=metrics, member_weights=weights)

    forecast, ranker = select_card(is_ranker=False), select_card(is_ranker=True)
    others = {name: other for name, other in cards.items() if name != "answers"}
    # Without metrics, the ranker was not trained and is the starter's.
    return {"forecast": forecast, "ranker": ranker if ranker.metrics else HeadCard(), **others}


def _find_interval(knots: Sequence[float], x: float) -> tuple[int, int, float]:
    """Return the indices of the `knots` around `x`, and its relative position between them.

    Beyond the last knot, both indices are -1, so that interpolation is constant.
    """
    right = bisect_right(knots, x)
    if right == len(knots):
        return -1, -1, 0
    return right - 1, right, (x - knots[right - 1]) / (knots[right] - knots[right - 1])


def _compute_quantiles(
    mean: float, probability: float, shape: float, levels: Sequence[float]
) -> list[int]:
    """Return the quantiles of a hurdle model at the ascending `levels`.

    A first answer arrives with `probability`, and the count of the others is negative binomial.
    """
    if probability <= 1 - levels[-1]:
        return [0 for _ in levels]
    tail_mean = max(mean / probability - 1, 1e-9)
    log_pmf = log(probability) - shape * log1p(tail_mean / shape)
    quantiles, count, cdf = [], 0, 1 - probability
    for level in levels:
        while cdf < level:
            cdf += exp(log_pmf)
            log_pmf += log(tail_mean / (tail_mean + shape) * (count + shape) / (count + 1))
            count += 1
        quantiles.append(count)
    return quantiles
