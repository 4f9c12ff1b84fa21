from functools import partial
from math import log

import numpy as np
import pytest

from cqa_insights.evaluation.report import SkipAnalysis
from cqa_insights.evaluation.study.wu import attention, counts, matthew, timing
from cqa_insights.evaluation.study.wu.comparison import Comparison
from cqa_insights.evaluation.study.wu.method import (
    GRID,
    PAPER_BEST,
    Hawkes,
    Naive,
    PointForecast,
    Poisson,
)
from cqa_insights.evaluation.study.wu.networks import Cyan, Rmtpp
from cqa_insights.evaluation.study.wu.neural import NeuralMethod
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.arrays import HOUR
from cqa_insights.ml.estimators.parpp_network import PAPER_CONFIG, ParppNet
from cqa_insights.ml.features.threads import extract_features
from tests.evaluation.factories import at_hour, build_long_threads, build_split, build_thread

NETWORK_FACTORIES = [Rmtpp, partial(Cyan, coverage=True), partial(ParppNet, config=PAPER_CONFIG)]


@pytest.fixture(scope="module")
def split():
    return build_split(build_long_threads())


def test_constant_rate_gives_an_exponential_wait():
    forecast = PointForecast.from_hazard(GRID[None] / 4)
    assert forecast.mean_wait == pytest.approx(4, rel=0.01)
    assert forecast.median_wait == pytest.approx(4 * log(2), rel=0.01)
    assert forecast.counts.tolist() == [[6, 60]]


def test_naive_repeats_the_last_gap_and_poisson_keeps_the_mean_rate():
    features = build_split(build_thread(0, [1, 4, 9])).test_examples[0].features
    at = features.times[:1] + 6 * HOUR
    assert Naive().predict(features, at).mean_wait == 3
    assert Poisson().predict(features, at).counts[0, 0] == pytest.approx(8)


def test_hawkes_recovers_simulated_parameters():
    rng, events = np.random.default_rng(0), []
    for number in range(400):
        ages = [0, *rng.uniform(0, 1440, rng.poisson(0.001 * 1440))]
        for age in ages:  # grows as each post triggers answers
            ages.extend(age + rng.exponential(2, rng.poisson(0.6)))
        events += build_thread(number, sorted(ages[1:]))
    fitted = Hawkes().fit(build_split(events, at_hour(24 * 500)).train_examples)
    assert (fitted.base, fitted.jump, fitted.decay) == pytest.approx((0.001, 0.3, 0.5), rel=0.15)


@pytest.mark.parametrize(
    "method", [Naive(), Poisson(), Hawkes(), *map(NeuralMethod, NETWORK_FACTORIES)]
)
def test_baselines_ignore_future_events(split, method):
    method.fit(split.train_examples[:8])
    thread = split.test_threads[0]
    at = thread.answers[9].at
    threads = extract_features([thread, thread.as_of(at)], split.sources)
    with_future, without_future = (method.predict(d, np.array([at.timestamp()])) for d in threads)
    assert with_future.counts == pytest.approx(without_future.counts, rel=1e-4)
    assert with_future.median_wait == pytest.approx(without_future.median_wait, rel=1e-4)


@pytest.mark.parametrize("factory", NETWORK_FACTORIES)
def test_each_network_learns_the_answer_rate(factory, monkeypatch):
    monkeypatch.setattr("cqa_insights.evaluation.study.wu.neural.EPOCHS", 12)
    split = build_split(build_long_threads(40, 4))
    method = NeuralMethod(factory).fit(split.train_examples)
    waits = [
        method.predict(e.features, e.features.times[:-1]).median_wait for e in split.test_examples
    ]
    assert np.median(waits) == pytest.approx(0.5 * log(2), rel=0.5)


def test_the_posterior_reweighs_the_prior(split):
    method = NeuralMethod(NETWORK_FACTORIES[-1], ["prior", "posterior"]).fit(
        split.train_examples[:8]
    )
    prior, posterior = method.compute_attention(split.test_examples[0].features).values()
    assert posterior.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.diag(prior) == pytest.approx(1 / np.arange(1, 25), abs=1e-5)  # equation 15
    assert not np.triu(posterior, 1).any()
    assert not np.allclose(prior, posterior, atol=1e-4)


def test_attention_score_spans_zero_to_one_and_splits_ties():
    comments = np.arange(40)
    assert attention.score_attention(comments, comments) == pytest.approx([1] * 4)
    assert attention.score_attention(-comments, comments) == [0] * 4
    assert attention.score_attention(comments, np.ones(40)) == pytest.approx([0.25, 0.5] * 2)


def test_attention_is_scored_on_existing_answers(split):
    comparison = Comparison(split)
    comparison.methods = {
        PAPER_BEST: NeuralMethod(NETWORK_FACTORIES[-1], ["prior", "posterior"]).fit(
            split.train_examples[:8]
        )
    }
    *_, (table,) = attention.evaluate_attention(comparison)
    precision = {name: first.value for name, first, *_ in table.rows}
    assert precision["Oldest first"] == 1
    assert precision["At random"] == pytest.approx(10 / 22, abs=0.15)


def test_attention_needs_comments():
    comparison = Comparison(build_split(build_long_threads(commented=False)))
    with pytest.raises(SkipAnalysis, match="with comments on their answers"):
        attention.evaluate_attention(comparison)


def test_errors_are_measured_as_in_the_paper():
    events = [event for number in range(100) for event in build_thread(number, [0.5, 2.5, 10])]
    comparison = Comparison(build_split(events))
    comparison.methods = dict.fromkeys((*timing.PLOTTED_METHODS, "Naive"), Naive())
    _, rmse, mape, *_ = timing.evaluate_waits(comparison).figures[0].rows[0]
    assert rmse.value == pytest.approx(((1.5**2 + 5.5**2) / 2) ** 0.5 / 24)
    assert mape.value == pytest.approx((1.5 / 2.5 + 5.5 / 10) / 2)
    row = counts.evaluate_counts(comparison).figures[0].rows[0]
    assert (row[1], row[5]) == pytest.approx((48 - 2, (48 - 2) / 3))


def test_vote_concentration_table():
    scores = [10, 0, 0, 60, 30, 0, 0, 0, 0, -5]
    events = [event for n in range(10) for event in build_thread(n, range(1, 11), scores=scores)]
    table = matthew.measure_vote_concentration(group_threads(events)).figures[0]
    assert [row[0] for row in table.rows] == ["cats", "All threads"]
    assert table.rows[0][1:] == pytest.approx([10, 0.6, 0.9, 0.1, 0.1])
