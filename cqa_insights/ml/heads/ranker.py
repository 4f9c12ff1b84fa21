"""A listwise model that ranks a thread's answers by their final score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import log
from typing import NamedTuple

import numpy as np
import torch
from msgspec import field
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, softplus

from cqa_insights.ml.arrays import HOUR, Array, split_rows, stack_columns
from cqa_insights.ml.devices import to_device_tensors
from cqa_insights.ml.estimators import networks
from cqa_insights.ml.estimators.dataset import SQUARED_ERROR, Dataset
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.estimators.stacking import STARTER, StackingEnsemble
from cqa_insights.ml.estimators.text_scores import EmbeddingRegressor, compute_residuals
from cqa_insights.ml.examples import Example, get_sample_weights, get_validation_mask
from cqa_insights.ml.features import activity
from cqa_insights.ml.features.names import add_prefix, get_indices
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.heads.forecast import Forecaster
from cqa_insights.ml.heads.report import FitReport, check_sample_sizes
from cqa_insights.ml.serialization import FittedModel

SAMPLED_ANSWER_BUDGET = 150_000  # approximate, over all training lists
MAX_LIST_LENGTH = 24  # in training; a longer list is subsampled
HIDDEN_WIDTH = 32

_EXPOSURE_COLUMNS = get_indices(activity.ANSWER_FEATURES, activity.EXPOSURE_FEATURES)


@dataclass(frozen=True)
class AnswerList:
    """A thread's answers at one time."""

    features: Array  # `ANSWER_FEATURES`
    embeddings: Array

    @classmethod
    def from_thread(cls, thread: ThreadFeatures, at: float, influence: Array) -> "AnswerList":
        features = activity.build_answer_features(thread, at, influence)
        return cls(features, thread.token_embeddings[1 : len(influence)])

    def equalize_exposure(self) -> "AnswerList":
        """Return a copy in which every answer has the list's mean `EXPOSURE_FEATURES`."""
        features = self.features.copy()
        features[:, _EXPOSURE_COLUMNS] = features.mean(0)[_EXPOSURE_COLUMNS]
        return replace(self, features=features)


class ListSample(NamedTuple):
    example_index: int
    answers: AnswerList
    selected: Array  # the indices of the answers to train or evaluate on
    final_scores: Array  # of the selected answers


class RankerNet(nn.Module):
    def __init__(self, input_width: int) -> None:
        super().__init__()
        self.embed = networks.EnsembleLinear(input_width, HIDDEN_WIDTH, gain=0.7)
        self.attend = networks.EnsembleLinear(HIDDEN_WIDTH, 3 * HIDDEN_WIDTH, gain=0.7)
        self.scorer = networks.EnsembleMLP(2 * HIDDEN_WIDTH, (HIDDEN_WIDTH,), 1)
        self.skip = networks.EnsembleLinear(input_width, 1, gain=0)

    def forward(self, x: Tensor) -> Tensor:
        """Map lists of equal length, [list, answer, feature], to scores, [member, list, answer]."""
        shape, flat = x.shape[:2], x.flatten(0, 1)
        hidden = self.embed(flat).relu()
        query, key, value = self.attend(hidden).unflatten(1, shape).chunk(3, -1)
        context = scaled_dot_product_attention(query, key, value)
        scores = self.scorer(torch.cat([hidden, context.flatten(1, 2)], -1)) + self.skip(flat)
        return scores[..., 0].unflatten(1, shape)  # type: ignore[no-any-return]

    @torch.inference_mode()
    def predict(self, x: Array, sizes: list[int]) -> Array:
        """Return each answer's expected centered rank. `x` concatenates lists of `sizes`."""
        ranks, row_sizes = np.empty(len(x)), np.repeat(sizes, sizes)
        for size in set(sizes):
            lists = x[row_sizes == size].reshape(-1, size, x.shape[1])
            scores = self(torch.from_numpy(lists)).mean(0)
            quantiles = scores.sort().values[:, None, :: size // 100 + 1]
            expected = 2 * torch.tanh((scores[..., None] - quantiles) / 2).mean(-1)
            ranks[row_sizes == size] = expected.flatten().numpy()
        return ranks


class Ranker(FittedModel, frozen=True):
    text: EmbeddingRegressor
    scaler: Scaler
    parameters: dict[str, np.ndarray]
    ensemble: StackingEnsemble = field(name="committee")
    starter: "Ranker | None"

    feature_names_in_ = (
        *add_prefix("centered", (*activity.ANSWER_FEATURES, "embedding_rank")),
        *(*activity.ANSWER_FEATURES, "embedding_rank"),
        "list_length",
    )

    @classmethod
    def fit(
        cls, examples: Sequence[Example], forecaster: Forecaster, starter: "Ranker | None"
    ) -> tuple["Ranker", FitReport]:
        """Fit on `examples` whose final scores differ. `forecaster` provides the influence."""
        check_sample_sizes(get_validation_mask(examples))
        text, text_scores = _fit_text_regressor(examples)
        samples = sample_answer_lists(examples, forecaster)
        indices, sizes = [s.example_index for s in samples], [len(s.selected) for s in samples]
        is_validation = get_validation_mask(examples)[indices]
        check_sample_sizes(is_validation, ~is_validation)
        list_counts: Array = np.bincount(indices)[indices]
        weights: Array = get_sample_weights(examples)[indices] / list_counts**0.5
        matrices = [
            _build_matrix(answers, text_scores[index][: len(answers.features)])[selected]
            for index, answers, selected, _ in samples
        ]
        x: Array = np.concatenate(matrices)
        scaler = Scaler.fit(x)
        scaled = split_rows(scaler.transform(x), sizes)

        def compute_loss(net: RankerNet, batch: Array) -> Tensor:
            x = np.stack([scaled[i] for i in batch])
            final_scores = np.stack([samples[i].final_scores for i in batch])
            inputs, targets, list_weights = to_device_tensors(x, final_scores, weights[batch])
            scores = net(inputs).unsqueeze(-1)
            is_better = (targets[:, :, None] > targets[:, None]).float()
            pair_losses = softplus(scores.mT - scores).mean(0) * is_better
            return (pair_losses.sum((1, 2)) / is_better.sum((1, 2))) @ list_weights

        sampler = networks.make_length_sampler(np.array(sizes), 400, max_rows=128, exact=True)
        build_network = partial(RankerNet, x.shape[1])
        holdout_net, net = networks.train_and_refit(
            build_network, compute_loss, is_validation, learning_rate=1e-3, batch_sampler=sampler
        )
        newest = slice(-is_validation.sum(), None)
        members = {"network": holdout_net.predict(np.concatenate(scaled[newest]), sizes[newest])}
        if starter:
            scores = starter.predict([sample.answers for sample in samples[newest]])
            subsets = [z[s.selected] for z, s in zip(scores, samples[newest], strict=True)]
            members[STARTER] = np.concatenate([z - z.mean() for z in subsets])
        y: Array = np.concatenate([_compute_centered_ranks(s.final_scores) for s in samples])
        row_weights: Array = weights / np.sqrt(sizes)
        data = Dataset(x, y, row_weights.repeat(sizes), is_validation.repeat(sizes))
        ensemble, result = StackingEnsemble.fit(data, SQUARED_ERROR, members)
        starter = starter if ensemble.needs_starter else None
        report = FitReport.from_tasks(len(examples), {"ranking": result})
        return cls(text, scaler, networks.export_parameters(net), ensemble, starter), report

    @cached_property
    def net(self) -> RankerNet:
        return networks.load_parameters(RankerNet(len(self.scaler.mean)), self.parameters)

    def predict(self, lists: Sequence[AnswerList]) -> list[Array]:
        """Return each list's scores. A difference is about the logit that one answer wins."""
        sizes = [len(answers.features) for answers in lists]
        x = np.concatenate([_build_matrix(a, self.text.predict(a.embeddings)) for a in lists])
        members = {"network": self.net.predict(self.scaler.transform(x), sizes)}
        if self.starter:
            members[STARTER] = np.concatenate(self.starter.predict(lists))
        return split_rows(self.ensemble.predict(x, members), sizes)


def sample_answer_lists(examples: Sequence[Example], forecaster: Forecaster) -> list[ListSample]:
    """Sample each thread's list at or after some answers' times. Skip lists of equal scores."""
    rng = np.random.default_rng(0)
    mean_length = sum(min(len(e.final_scores), MAX_LIST_LENGTH) for e in examples) / len(examples)
    budget = SAMPLED_ANSWER_BUDGET / mean_length / len(examples)
    count = int(min(max(budget, 1), 3 + mean_length / 2))
    times = []
    for example in examples:
        answer_times = example.features.times[2:]
        # Log-uniform in the list's length, as most views are of young threads.
        positions: Array = (len(answer_times) + 1) ** rng.uniform(size=count) - 1
        log_delays: Array = rng.uniform(log(0.1), log(96), count)
        delays: Array = np.exp(log_delays) * HOUR
        delays *= rng.uniform(size=count) < 0.3
        sampled: Array = answer_times[positions.astype(int)] + delays
        times.append(np.unique(sampled.clip(max=example.observed_until)))
    parpp_output = forecaster.run_parpp([example.features for example in examples], times)
    samples = []
    for row, (index, at) in enumerate((i, at) for i, group in enumerate(times) for at in group):
        thread, scores = examples[index].features, examples[index].final_scores
        is_final: Array = ~np.isnan(scores[: int(thread.count_posts(at)) - 1])
        selected = rng.permutation(np.flatnonzero(is_final))[:MAX_LIST_LENGTH]
        if len(set(scores[selected])) > 1:
            answers = AnswerList.from_thread(thread, at, parpp_output.get_influence(row))
            samples.append(ListSample(index, answers, selected, scores[selected]))
    return samples


def _build_matrix(answers: AnswerList, text_scores: Array) -> Array:
    """Return a row of `Ranker.feature_names_in_` per answer."""
    x = stack_columns(answers.features, text_scores)
    return stack_columns(x - x.mean(0), x, np.full(len(x), log(len(x))))


def _compute_centered_ranks(scores: Array) -> Array:
    """Return the mid-ranks of `scores`, scaled to the interval from -2 (lowest) to 2 (highest)."""
    ordered = np.sort(scores)
    lower_count: Array = ordered.searchsorted(scores)
    higher_count: Array = len(scores) - ordered.searchsorted(scores, "right")
    ranks: Array = 2 * (lower_count - higher_count) / len(scores)
    return ranks


def _fit_text_regressor(examples: Sequence[Example]) -> tuple[EmbeddingRegressor, list[Array]]:
    """Regress the answers' ranks on their embeddings, controlling for position in the thread."""
    scores: list[Array] = [np.nan_to_num(example.final_scores) for example in examples]
    ranks: Array = np.concatenate([_compute_centered_ranks(group) for group in scores])
    sizes = [len(group) for group in scores]
    positions: list[Array] = [(np.arange(size) + 0.5) / size - 0.5 for size in sizes]
    residuals = compute_residuals(ranks, stack_columns(np.concatenate(positions)))
    embeddings = np.concatenate([example.features.token_embeddings[1:] for example in examples])
    regressor, text_scores = EmbeddingRegressor.fit(embeddings, stack_columns(residuals))
    return regressor, split_rows(text_scores, sizes)
