"""Test doubles: a minimal head that predicts title length, and an inverted ranker."""

from types import SimpleNamespace

import numpy as np

from cqa_insights.ml.heads.base import Head
from cqa_insights.ml.heads.report import FitReport
from cqa_insights.ml.serialization import FittedModel


class MeanModel(FittedModel, frozen=True):
    mean: float


def invert_ranker(ranker):
    return SimpleNamespace(predict=lambda lists: [-scores for scores in ranker.predict(lists)])


def get_title_lengths(examples):
    return np.array([len(example.features.question.title) for example in examples])


class TitleLengthHead(Head):
    name = "title_length"
    model_type = MeanModel
    metric = "absolute error"

    def __init__(self):
        self.fitted_times, self.evaluated_times = [], []

    def fit(self, examples, bundle, starter):
        self.fitted_times.append([example.features.question.at for example in examples])
        return MeanModel(float(get_title_lengths(examples).mean())), FitReport(len(examples))

    def predict(self, batch):
        return np.full(len(batch.threads), self.get_model(batch.bundle).mean)

    def evaluate(self, examples, bundle):
        self.evaluated_times.append([example.features.question.at for example in examples])
        return abs(self.get_model(bundle).mean - get_title_lengths(examples))
