"""Layers, batch samplers, the training loop and the serialization of small torch networks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import pairwise
from math import inf

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.devices import get_device

BatchSampler = Callable[[Array, np.random.Generator], list[Array]]

ENSEMBLE_SIZE = 4  # networks that train in parallel from different weights, and are averaged
EARLY_STOPPING_EPOCHS = 3
MAX_EPOCHS = 30
BATCH_SIZE = 256

# The submodules whose name in a stored state dict is not their attribute's.
_STORED_NAMES = {"skip": "straight", "scorer": "judge"}


class EnsembleLinear(nn.Module):
    """A linear layer per ensemble member. Its input is shaped [member, row, feature]."""

    def __init__(self, input_width: int, output_width: int, gain: float = 1) -> None:
        super().__init__()
        weight = torch.randn(ENSEMBLE_SIZE, input_width, output_width)
        self.weight = nn.Parameter(weight * gain / input_width**0.5)
        self.bias = nn.Parameter(torch.zeros(ENSEMBLE_SIZE, 1, output_width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.expand(ENSEMBLE_SIZE, -1, -1), self.weight)


class EnsembleMLP(nn.Module):
    """A ReLU network per ensemble member, with a skip connection from input to output."""

    def __init__(self, input_width: int, hidden_widths: Sequence[int], output_width: int) -> None:
        super().__init__()
        shapes = pairwise([input_width, *hidden_widths])
        self.hidden = nn.ModuleList(EnsembleLinear(*shape, gain=0.7) for shape in shapes)
        self.last = EnsembleLinear(hidden_widths[-1], output_width, gain=0.1)
        self.skip = EnsembleLinear(input_width, output_width, gain=0)

    def forward(self, x: Tensor) -> Tensor:
        hidden = x
        for layer in self.hidden:
            hidden = torch.relu(layer(hidden))
        return self.last(hidden) + self.skip(x)  # type: ignore[no-any-return]


@contextmanager
def fixed_seed(seed: int = 0) -> Iterator[np.random.Generator]:
    """Seed torch within the block, and yield a numpy generator with the same `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def sample_batches(rows: Array, rng: np.random.Generator) -> list[Array]:
    """Shuffle `rows` into batches, small enough that an epoch on few rows has several steps."""
    size = min(max(len(rows) // 40, 32), BATCH_SIZE * (1 + len(rows) // 60_000))
    return np.array_split(rng.permutation(rows), max(len(rows) // size, 1))


def make_length_sampler(
    lengths: Array, max_items: int, *, max_rows: int, min_batches: int = 16, exact: bool = False
) -> BatchSampler:
    """Return a sampler that batches sequences of similar `lengths`, longest first in each batch.

    A batch has at most `max_rows` sequences and `max_items` padded items. The sampler makes
    `min_batches` batches where it can. With `exact`, all lengths in a batch are equal.
    """

    def sample_by_length(rows: Array, rng: np.random.Generator) -> list[Array]:
        rows = rng.permutation(rows)
        rows = rows[np.argsort(-lengths[rows], kind="stable")]
        max_size, batches = min(max(len(rows) // min_batches, 8), max_rows), []
        while len(rows):
            longest = int(lengths[rows[0]])
            size = min(max(max_items // longest, 1), max_size)
            size = int((lengths[rows[:size]] == longest).sum()) if exact else size
            batches.append(rows[:size])
            rows = rows[size:]
        return [batches[i] for i in rng.permutation(len(batches))]

    return sample_by_length


def train_network[Net: nn.Module](
    net: Net,
    loss: Callable[[Net, Array], Tensor],
    rows: Array,
    validation_rows: Array | None = None,
    *,
    batch_sampler: BatchSampler = sample_batches,
    epochs: int = MAX_EPOCHS,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.1,
    before_epoch: Callable[[Net, int], None] = lambda net, epoch: None,
) -> tuple[Net, int]:
    """Return the moving average of `net` at its best epoch on `validation_rows`, and that epoch.

    `loss` returns the sum of the losses of the rows that it is given.
    """
    optimizer = torch.optim.AdamW(
        net.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    average = deepcopy(net).eval().requires_grad_(False)
    parameters, averages = list(net.parameters()), list(average.parameters())
    best, best_loss, best_epoch = average, inf, epochs
    validation_batches = []
    if validation_rows is not None:
        validation_batches = batch_sampler(validation_rows, np.random.default_rng(0))
    with fixed_seed() as rng:
        for epoch in range(1, epochs + 1):
            before_epoch(average, epoch)
            batches = batch_sampler(rows, rng)
            update_average = get_ema_multi_avg_fn(max(1 - 3 / len(batches), 0))  # type: ignore[no-untyped-call]
            for batch in batches:
                optimizer.zero_grad()
                (loss(net, batch) * len(batches) / len(rows)).backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(parameters, 5, foreach=True)
                optimizer.step()
                update_average(averages, parameters, None)
            if validation_batches:
                validation_loss = sum(float(loss(average, batch)) for batch in validation_batches)
                if validation_loss < best_loss:
                    best, best_loss, best_epoch = deepcopy(average), validation_loss, epoch
                elif epoch >= best_epoch + EARLY_STOPPING_EPOCHS:
                    break
    return best.cpu(), best_epoch


def train_and_refit[Net: nn.Module](
    build_network: Callable[[], Net],
    loss: Callable[[Net, Array], Tensor],
    is_validation: Array,
    *,
    learning_rate: float,
    batch_sampler: BatchSampler = sample_batches,
    weight_decay: float = 0.1,
) -> tuple[Net, Net]:
    """Return a network stopped early on the validation rows, and one trained as long on all."""
    with fixed_seed():
        first, second = build_network().to(get_device()), build_network().to(get_device())
    train = partial(
        train_network,
        batch_sampler=batch_sampler,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
    )
    rows = np.arange(len(is_validation))
    holdout_net, epochs = train(first, loss, rows[~is_validation], rows[is_validation])
    return holdout_net, train(second, loss, rows, epochs=epochs)[0]


def export_parameters(net: nn.Module) -> dict[str, Array]:
    """Return the state dict of `net` as float16 arrays, for a `FittedModel` field."""
    return {_get_stored_key(k): v.numpy().astype(np.float16) for k, v in net.state_dict().items()}


def load_parameters[Net: nn.Module](net: Net, parameters: dict[str, Array]) -> Net:
    """Load the output of `export_parameters` into `net`, and return it in evaluation mode."""
    net.load_state_dict({k: torch.tensor(parameters[_get_stored_key(k)]) for k in net.state_dict()})
    return net.eval().requires_grad_(False)


def _get_stored_key(key: str) -> str:
    return ".".join(_STORED_NAMES.get(name, name) for name in key.split("."))
