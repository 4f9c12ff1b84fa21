"""PARPP's input sequences, and the two steps of its expectation-maximization."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.devices import get_device
from cqa_insights.ml.estimators.networks import make_length_sampler
from cqa_insights.ml.estimators.parpp_network import EMPTY_SLOT, ParppNet, ParppStep

MAX_BATCH_POSTS = 30_000  # in inference
E_STEP_INTERVAL = 3  # in epochs; attention changes slowly


class SequenceDataset:
    """`marks`, `gaps` and the cached attention have a row per post, one thread after another."""

    def __init__(self, questions: Array, marks: list[Array], gaps: list[Array], slots: int) -> None:
        self.questions = questions
        self.marks = np.concatenate(marks, dtype=np.float32)
        self.gaps = np.concatenate(gaps, dtype=np.float32)
        self.lengths = np.array([len(thread_gaps) for thread_gaps in gaps])
        self.starts = self.lengths.cumsum() - self.lengths
        self.posts = np.full((len(self.gaps), slots), EMPTY_SLOT)
        self.posterior = np.zeros(self.posts.shape, np.float32)

    def iter_steps(self, net: ParppNet) -> Iterator[tuple[Array, ParppStep]]:
        """Yield batches of row indices with the step after each post, and cache the attention."""
        sampler = make_length_sampler(self.lengths, MAX_BATCH_POSTS, max_rows=2048, min_batches=1)
        for threads in sampler(np.arange(len(self.lengths)), np.random.default_rng(0)):
            with torch.inference_mode():
                steps = [step for step, _ in net(*map(torch.from_numpy, self._get_batch(threads)))]
                merged = ParppStep(*map(torch.cat, zip(*steps, strict=True)))
            rows = np.concatenate(
                [self.starts[threads[: len(step.state)]] + k for k, step in enumerate(steps)]
            )
            slot_count = merged.posts.shape[1]
            self.posts[rows, :slot_count] = merged.posts.numpy()
            self.posterior[rows, :slot_count] = merged.posterior.numpy()
            yield rows, merged

    def update_attention(self, net: ParppNet, epoch: int) -> None:
        """Run the E-step if it is due in `epoch`, on the CPU: its small steps do not suit a GPU."""
        if epoch % E_STEP_INTERVAL == 1:
            for _ in self.iter_steps(deepcopy(net).cpu()):
                pass

    def compute_loss(self, net: ParppNet, threads: Array) -> Tensor:
        """Return the M-step's loss on `threads`, under the cached attention."""
        rows = self._get_padded_rows(threads)
        attention = (array[rows, : rows.shape[1]] for array in (self.posts, self.posterior))
        arrays = (*self._get_batch(threads), *attention)
        tensors = (torch.as_tensor(array, device=get_device()) for array in arrays)
        return -net.compute_log_likelihood(*tensors) * len(self.lengths) / len(self.gaps)

    def _get_padded_rows(self, threads: Array) -> Array:
        """Return row indices shaped [thread, post]. A shorter thread repeats its last post."""
        lengths = self.lengths[threads, None]
        offsets: Array = np.minimum(np.arange(lengths.max()), lengths - 1)
        return np.asarray(self.starts[threads, None] + offsets)

    def _get_batch(self, threads: Array) -> tuple[Array, ...]:
        rows = self._get_padded_rows(threads)
        return self.questions[threads], self.marks[rows], self.gaps[rows], self.lengths[threads]
