"""Forecast a thread's answers by stacking PARPP, a network on its state, and tabular models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from typing import TYPE_CHECKING

import numpy as np
from msgspec import field

from cqa_insights.history.facts import DAY
from cqa_insights.ml.arrays import HOUR, Array, log_hours, sigmoid, split_rows, stack_columns
from cqa_insights.ml.estimators.curves import COUNT, DAY_INDEX, PROBABILITY, WAIT, CurveNet, Curves
from cqa_insights.ml.estimators.dataset import HUBER, LOGISTIC, POISSON, Dataset, Objective
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.estimators.networks import export_parameters, load_parameters
from cqa_insights.ml.estimators.parpp import STATE_FEATURES, Parpp, ParppOutput
from cqa_insights.ml.estimators.stacking import STARTER, StackingEnsemble
from cqa_insights.ml.estimators.text_scores import TextRegressor
from cqa_insights.ml.examples import Example, get_sample_weights, get_validation_mask
from cqa_insights.ml.features.activity import ACTIVITY_FEATURES, stack_activity
from cqa_insights.ml.features.names import add_prefix
from cqa_insights.ml.features.threads import QUESTION_FEATURES, ThreadFeatures, stack_questions
from cqa_insights.ml.heads.base import Head, PredictionBatch
from cqa_insights.ml.heads.report import FitReport, check_sample_sizes
from cqa_insights.ml.predictions import HORIZONS, Forecast
from cqa_insights.ml.serialization import FittedModel

if TYPE_CHECKING:
    from cqa_insights.ml.bundle import Bundle

MAX_SAMPLED_TIMES = 160_000  # in training, in addition to each question's time of posting
HAZARD_FEATURE_HOURS = (0.125, 1, 24, 720)  # the horizons at which PARPP's hazard is a feature
TEXT_TARGETS = ("count", "wait", "wait_if_answered")


class Forecaster(FittedModel, frozen=True):
    text: TextRegressor
    parpp: Parpp
    scaler: Scaler
    question_width: int = field(name="asking")  # the leading columns that describe the question
    parameters: dict[str, np.ndarray]
    ensembles: dict[str, StackingEnsemble] = field(name="committees")
    shape_factor: float
    starter: "Forecaster | None"

    feature_names_in_ = (
        *QUESTION_FEATURES,
        *TextRegressor.get_feature_names_out(TEXT_TARGETS),
        *ACTIVITY_FEATURES,
        *(f"parpp_hazard_{hours}h" for hours in HAZARD_FEATURE_HOURS),
        *add_prefix("parpp", STATE_FEATURES),
    )

    @classmethod
    def fit(
        cls, examples: Sequence[Example], starter: "Forecaster | None"
    ) -> tuple["Forecaster", FitReport]:
        examples = ForecastHead().select_examples(examples)
        is_validation, thread_weights = get_validation_mask(examples), get_sample_weights(examples)
        check_sample_sizes(is_validation)
        threads, times = [example.features for example in examples], _sample_times(examples)
        sizes = np.array([len(at) for at in times])
        first_rows, is_validation_row = sizes.cumsum() - sizes, is_validation.repeat(sizes)
        counts, is_observed, waits = _build_targets(examples, times)
        day_counts, is_day_observed = counts[:, DAY_INDEX], is_observed[:, DAY_INDEX]
        is_answered = day_counts[first_rows] > 0
        check_sample_sizes(is_validation, is_answered & is_validation, is_answered & ~is_validation)
        weights = (thread_weights / sizes**0.5).repeat(sizes)  # a thread's rows are correlated
        weights[first_rows] = thread_weights

        text_targets = _build_text_targets(day_counts[first_rows], waits[first_rows])
        text, scores = TextRegressor.fit(examples, threads, text_targets)
        parpp = Parpp.fit(examples, scores, is_validation)
        parpp_output = parpp.transform(threads, scores, times)
        x = _build_matrix(threads, scores, times, parpp_output)
        width, scaler = len(QUESTION_FEATURES) + scores.shape[1], Scaler.fit(x)
        curves, net = CurveNet.fit(
            Dataset(scaler.transform(x), counts, weights, is_validation_row), is_observed, width
        )
        members = _summarize_members(curves, parpp_output.hazard[is_validation_row])
        if starter:
            newest = slice(-is_validation.sum(), None)
            members[STARTER] = starter.predict(threads[newest], times[newest]).summarize_day()

        # The wait after each post is a distinct observation; rows at other times repeat one.
        is_post: list[Array] = [np.isin(at, t.times) for t, at in zip(threads, times, strict=True)]
        discounts: Array = np.where(np.concatenate(is_post), 1, 0.2)
        wait_weights: Array = thread_weights.repeat(sizes) * discounts
        tasks: dict[str, tuple[Objective, Array, Array, Array]] = {
            COUNT: (POISSON, day_counts, weights, is_day_observed),
            PROBABILITY: (LOGISTIC, day_counts.clip(max=1), weights, is_day_observed),
            WAIT: (HUBER, waits, wait_weights, is_day_observed & (day_counts > 0)),
        }
        ensembles, results = {}, {}
        for task, (objective, y, task_weights, mask) in tasks.items():
            validation_mask: Array = mask[is_validation_row]
            others = {name: day[task][validation_mask] for name, day in members.items()}
            data = Dataset(x, y, task_weights, is_validation_row).select_rows(mask)
            ensembles[task], results[task] = StackingEnsemble.fit(data, objective, others)

        shape_factor = _fit_shape_factor(
            day_counts[is_day_observed & is_validation_row],
            np.exp(results[COUNT].scores) / sigmoid(results[PROBABILITY].scores),
            curves.shape[is_day_observed[is_validation_row], DAY_INDEX],
        )
        starter = starter if any(e.needs_starter for e in ensembles.values()) else None
        state = export_parameters(net)
        model = cls(text, parpp, scaler, width, state, ensembles, shape_factor, starter)
        return model, FitReport.from_tasks(len(examples), results)

    @cached_property
    def net(self) -> CurveNet:
        net = CurveNet(self.question_width, len(self.scaler.mean))
        return load_parameters(net, self.parameters)

    def predict(self, threads: Sequence[ThreadFeatures], times: list[Array]) -> Curves:
        """Return a row of curves for each of each thread's `times`."""
        return self.predict_with_parpp(threads, times)[0]

    def predict_with_parpp(
        self, threads: Sequence[ThreadFeatures], times: list[Array]
    ) -> tuple[Curves, ParppOutput]:
        """Return the results of `predict` and `run_parpp`, running PARPP once."""
        scores = self.text.predict(threads)
        parpp_output = self.parpp.transform(threads, scores, times)
        x = _build_matrix(threads, scores, times, parpp_output)
        curves = self.net.predict(self.scaler.transform(x))
        members = _summarize_members(curves, parpp_output.hazard)
        if self.starter:
            members[STARTER] = self.starter.predict(threads, times).summarize_day()
        summary = {
            task: ensemble.predict(x, {name: day[task] for name, day in members.items()})
            for task, ensemble in self.ensembles.items()
        }
        curves = curves.rescale_to(summary)
        return replace(curves, shape=curves.shape * self.shape_factor), parpp_output

    def run_parpp(self, threads: Sequence[ThreadFeatures], times: list[Array]) -> ParppOutput:
        return self.parpp.transform(threads, self.text.predict(threads), times)


class ForecastHead(Head[Forecaster]):
    name = "forecast"
    model_type = Forecaster
    metric = "Poisson deviance"
    example_name = "questions older than a day"

    def select_examples(self, examples: Sequence[Example]) -> list[Example]:
        return [e for e in examples if e.features.times[0] + DAY <= e.observed_until]

    def get_class_masks(self, examples: Sequence[Example]) -> dict[str, Array]:
        return {"answered questions": np.array([e.first_day_answer_count for e in examples], bool)}

    def fit(
        self, examples: Sequence[Example], bundle: "Bundle", starter: Forecaster | None
    ) -> tuple[Forecaster, FitReport]:
        return Forecaster.fit(examples, starter)

    def predict(self, batch: PredictionBatch) -> list[Forecast]:
        curves, _ = batch.forecaster_output
        rows = np.stack([curves.expected, curves.hazard, curves.shape], 1).tolist()
        return [Forecast(at, *map(tuple, row)) for at, row in zip(batch.times, rows, strict=True)]

    def evaluate(self, examples: Sequence[Example], bundle: "Bundle") -> Array:
        """Return each thread's deviance: half at posting, and half the mean over sampled times."""
        times = _sample_times(examples)
        counts, is_observed, _ = _build_targets(examples, times)
        curves = self.get_model(bundle).predict([example.features for example in examples], times)
        log_means: Array = np.log(curves.expected[:, DAY_INDEX] + 1e-3)
        sizes = [len(at) for at in times]
        losses = split_rows(2 * POISSON.loss(log_means, counts[:, DAY_INDEX]), sizes)
        pairs = zip(losses, split_rows(is_observed[:, DAY_INDEX], sizes), strict=True)
        return np.array([(loss[0] + loss[mask].mean()) / 2 for loss, mask in pairs])


def _build_matrix(
    threads: Sequence[ThreadFeatures], text_scores: Array, times: list[Array], parpp: ParppOutput
) -> Array:
    """Return a row of `Forecaster.feature_names_in_` for each of each thread's `times`."""
    questions = stack_columns(stack_questions(threads), text_scores)
    hazard: Array = parpp.hazard[:, [HORIZONS.index(hours) for hours in HAZARD_FEATURE_HOURS]]
    log_hazard: Array = np.log(hazard + 1e-4)
    return stack_columns(stack_activity(threads, questions, times), log_hazard, parpp.state)


def _summarize_members(curves: Curves, hazard: Array) -> dict[str, dict[str, Array]]:
    """Summarize the network's `curves`, and PARPP's `hazard`, which is its count in the paper."""
    parpp_curves = Curves(hazard, hazard, hazard)
    return {"network": curves.summarize_day(), "parpp": parpp_curves.summarize_day()}


def _build_text_targets(counts: Array, waits: Array) -> Array:
    """Return `TEXT_TARGETS`, given each question's first-day `counts` and log `waits`."""
    waits = waits.clip(max=log(48))
    waits_if_answered: Array = np.where(counts > 0, waits, waits[counts > 0].mean())
    return stack_columns(np.sqrt(counts), waits, waits_if_answered)


def _sample_times(examples: Sequence[Example]) -> list[Array]:
    """Return for each thread its time of posting, some answers' times and some random times."""
    rng = np.random.default_rng(0)
    count = int(min(max(MAX_SAMPLED_TIMES / len(examples) / 2, 2), 6))
    answer_fraction = min(MAX_SAMPLED_TIMES / 4 / sum(len(e.features.times) for e in examples), 1)
    samples = []
    for example in examples:
        times = example.features.times
        log_ages: Array = rng.uniform(log(0.2), log(16), count)
        log_ages[0] = rng.uniform(log(0.01), log(720))
        ages: Array = np.exp(log_ages) * HOUR
        answers = rng.permutation(times[1:])[: max(count, int(answer_fraction * len(times)))]
        sample: Array = np.concatenate([times[:1], answers, times[0] + ages])
        samples.append(sample[sample <= example.observed_until])
    return samples


def _build_targets(examples: Sequence[Example], times: list[Array]) -> tuple[Array, Array, Array]:
    """Return the answer count by each horizon, whether it has passed, and the log wait."""
    counts, is_observed, waits = [], [], []
    for example, at in zip(examples, times, strict=True):
        thread, ends = example.features, at[:, None] + np.array(HORIZONS) * HOUR
        post_counts = thread.count_posts(at)
        counts.append(thread.count_posts(ends) - post_counts[:, None])
        is_observed.append(ends <= example.observed_until)
        waits.append(np.append(thread.times, np.inf)[post_counts] - at)
    log_waits = log_hours(np.concatenate(waits))
    return np.concatenate(counts, dtype=np.float32), np.concatenate(is_observed), log_waits


def _fit_shape_factor(counts: Array, means_if_answered: Array, shapes: Array) -> float:
    """Return the multiplier of the network's `shapes` that maximizes the likelihood of `counts`."""
    from scipy.stats import nbinom

    def compute_log_likelihood(factor: float) -> float:
        shape, tail_mean = shapes * factor, np.maximum(means_if_answered - 1, 0.01)
        log_pmf = nbinom.logpmf(counts - 1, shape, shape / (shape + tail_mean))
        return float(log_pmf[counts > 0].sum())

    return max((0.25, 0.35, 0.5, 0.7, 1, 1.4, 2), key=compute_log_likelihood)
