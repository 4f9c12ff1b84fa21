import numpy as np
import pytest

from cqa_insights.ml.estimators.dataset import SQUARED_ERROR, Dataset
from cqa_insights.ml.estimators.stacking import StackingWeights

RNG = np.random.default_rng(0)
SIGNAL, NOISE = RNG.normal(size=(2, 5000))


def fit_weights(members, targets):
    ones = np.ones(len(targets))
    return StackingWeights.fit(
        members, Dataset(ones, targets, ones, ones), SQUARED_ERROR, len(ones)
    )


def test_stacking_corrects_half_of_drift():
    members = {"trees": SIGNAL, "linear": SIGNAL}
    scores = fit_weights(members, SIGNAL + NOISE + 0.4).predict(members)
    assert (scores - SIGNAL).mean() == pytest.approx(0.2, abs=0.02)


def test_uninformative_member_gets_zero_weight():
    weights = fit_weights(
        {"trees": SIGNAL, "linear": RNG.normal(size=5000)}, SIGNAL + NOISE
    ).weights
    assert weights == pytest.approx({"trees": 1, "linear": 0}, abs=0.04)
