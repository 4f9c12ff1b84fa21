"""Gradient-boosted trees, fitted by LightGBM."""

import zlib
from functools import cached_property

import lightgbm
import numpy as np

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.estimators.dataset import Dataset, Objective
from cqa_insights.ml.serialization import FittedModel


class BoostedTrees(FittedModel, frozen=True):
    model: np.ndarray  # LightGBM's text format, compressed

    @classmethod
    def fit(
        cls, data: Dataset, objective: Objective, rounds: int, validation: Dataset | None = None
    ) -> "BoostedTrees":
        """Boost for `rounds` rounds, with early stopping if `validation` is given."""
        sample_size = float(data.weights.sum())
        parameters = {
            "objective": objective.lightgbm_name,
            "alpha": 0.5,  # the Huber loss's delta
            "tweedie_variance_power": 1.3,  # counts are overdispersed
            "learning_rate": 0.1 if objective.lightgbm_name == "huber" else 0.04,
            "num_leaves": int(np.clip(sample_size**0.5 / 6, 6, 31)),
            "min_data_in_leaf": int(np.clip(15 * len(data.y) / sample_size, 15, 200)),
            "lambda_l2": 10,
            "feature_fraction": 0.4,
            "extra_trees": True,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "feature_pre_filter": False,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        train_set = lightgbm.Dataset(data.x, data.y, weight=data.weights, params=parameters)
        valid_sets = []
        if validation:
            valid_sets = [train_set.create_valid(validation.x, validation.y, validation.weights)]
        stop = [lightgbm.early_stopping(60, verbose=False) for _ in valid_sets]
        booster = lightgbm.train(parameters, train_set, rounds, valid_sets, callbacks=list(stop))
        return cls(np.frombuffer(zlib.compress(booster.model_to_string().encode()), np.uint8))

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=zlib.decompress(self.model.tobytes()).decode())

    def predict(self, x: Array) -> Array:
        """Return raw scores."""
        return np.asarray(self.booster.predict(x, raw_score=True, num_threads=1))
