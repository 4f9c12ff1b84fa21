"""Train and run the neural point processes, all on the same inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cqa_insights.evaluation.study.wu.method import GRID, Method, PointForecast, get_observed_ages
from cqa_insights.ml.arrays import HOUR, Array
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.estimators.networks import fixed_seed, make_length_sampler, train_network
from cqa_insights.ml.estimators.parpp import EPOCHS, POSTS_PER_BATCH, build_marks, fit_embedding_pca
from cqa_insights.ml.estimators.parpp_network import ParppStep
from cqa_insights.ml.examples import Example, get_validation_mask
from cqa_insights.ml.features.threads import ThreadFeatures


@dataclass
class NeuralMethod(Method):
    network_factory: Callable[[int, int], nn.Module]  # takes the question and mark widths
    attention_kinds: Sequence[str] = ()  # "prior", "posterior", both or neither

    def fit(self, examples: Sequence[Example]) -> Self:
        examples = [example for example in examples if len(get_observed_ages(example)[0]) > 1]
        threads = [example.features for example in examples]
        self.pca = fit_embedding_pca(threads)
        self.question_scaler = Scaler.fit(np.stack([t.question_features for t in threads]))
        self.mark_scaler = Scaler.fit(np.concatenate([build_marks(t, *self.pca) for t in threads]))
        lengths = np.array([len(get_observed_ages(example)[0]) for example in examples])
        inputs = list(map(self._to_tensors, threads, lengths.tolist()))

        def compute_loss(network: nn.Module, rows: Array) -> Tensor:
            steps = network(*_collate_batch([inputs[row] for row in rows]))
            return -torch.cat([likelihood for _, likelihood in steps]).sum() / float(lengths.mean())

        widths = self.question_scaler.mean.size, self.mark_scaler.mean.size
        with fixed_seed():
            network = self.network_factory(*widths)
        is_validation = get_validation_mask(examples)
        rows = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
        sampler = make_length_sampler(lengths, POSTS_PER_BATCH, max_rows=256)
        self.network, _ = train_network(
            network, compute_loss, *rows, batch_sampler=sampler, epochs=EPOCHS, learning_rate=1e-2
        )
        return self

    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        steps, hazards = self._compute_steps(thread), []
        for at, last in zip(times, thread.count_posts(times) - 1, strict=True):
            hours = torch.from_numpy(np.append(0, GRID) + (at - thread.times[last]) / HOUR)
            log_survival = steps[last].compute_log_joint(hours[:, None]).logsumexp(-1)[:, 0].numpy()
            hazards.append(log_survival[0] - log_survival[1:])
        return PointForecast.from_hazard(np.array(hazards))

    def compute_attention(self, thread: ThreadFeatures) -> dict[str, Array]:
        gaps = torch.from_numpy(np.diff(thread.times) / HOUR)
        matrices = {kind: np.zeros((len(gaps), len(gaps))) for kind in self.attention_kinds}
        for k, (step, gap) in enumerate(zip(self._compute_steps(thread), gaps, strict=False)):
            log_joint = step.compute_log_joint(gap, torch.tensor(True))
            logits = {"prior": step.log_prior, "posterior": log_joint}
            for kind, matrix in matrices.items():
                np.add.at(matrix[k], step.posts[0].numpy(), logits[kind][0].softmax(0).numpy())
        return matrices

    def _compute_steps(self, thread: ThreadFeatures) -> list[ParppStep]:
        """Return a step for each post. Step k depends only on posts 0 to k."""
        batch = _collate_batch([self._to_tensors(thread, len(thread.times))])
        return [step for step, _ in self.network(*batch)]

    def _to_tensors(self, thread: ThreadFeatures, post_count: int) -> list[Tensor]:
        question = self.question_scaler.transform(thread.question_features)
        marks = self.mark_scaler.transform(build_marks(thread, *self.pca)[:post_count])
        gaps = np.append(np.diff(thread.times[:post_count]) / HOUR, 0)
        return [torch.tensor(part, dtype=torch.float32) for part in (question, marks, gaps)]


def _collate_batch(inputs: list[list[Tensor]]) -> list[Tensor]:
    padded = [pad_sequence(list(part), batch_first=True) for part in zip(*inputs, strict=True)]
    return [*padded, torch.tensor([len(gaps) for *_, gaps in inputs])]
