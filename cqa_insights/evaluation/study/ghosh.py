"""Replicate Ghosh and Ghosh (2019): how network depth affects the prediction of deletion."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from time import process_time

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from tqdm import tqdm

from cqa_insights.evaluation import report
from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.ml.arrays import Array
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.estimators.networks import fixed_seed
from cqa_insights.ml.examples import Example
from cqa_insights.ml.heads.removal import RemovalModel
from cqa_insights.ml.heads.report import InsufficientDataError

DEPTHS = (1, 2, 3, 5, 10, 25, 50, 100)
WIDTH, EPOCHS, BATCH_SIZE, SEED_COUNT = 64, 20, 128, 3
MAX_TRAIN_SIZE, MAX_TEST_SIZE = 2500, 500  # of each class, as in the paper
MIN_CLASS_SIZE = 10

COLUMNS = (
    Column("Hidden layers"),
    Column("CPU seconds to train", ".1f"),
    Column("Training accuracy", ".1%"),
    Column("Validation accuracy", ".1%"),
    Column("Test accuracy", ".1%", "high"),
    Column("Test AUC", best="high"),
)


def build_sections(split: TemporalSplit, *, progress: bool = False) -> list[report.Section]:
    return [report.run_analysis("Ghosh: depth and removal", _compare_depths, split, progress)]


def _compare_depths(split: TemporalSplit, progress: bool) -> Result:
    train = _balance_classes(split.train_examples, MAX_TRAIN_SIZE, "before the split")
    test = _balance_classes(split.test_examples, MAX_TEST_SIZE, "in the tested period")
    validation_size = len(train) // 10
    datasets = list(map(_to_tensors, (train[validation_size:], train[:validation_size], test)))
    depths, seeds = tqdm(DEPTHS, "Ghosh's depths", disable=not progress), range(SEED_COUNT)
    scores = [[_train_and_score(depth, seed, datasets) for seed in seeds] for depth in depths]
    means: Array = np.mean(scores, 1)
    seconds, *accuracies, aucs = means.T

    model = Bundle.load_starter(split.sources.encoder).removal
    with suppress(InsufficientDataError):
        model, _ = RemovalModel.fit(split.train_examples, model.spam_detector, model)
    risks = model.predict([example.features for example in test])
    model_auc = float(roc_auc_score([example.removed for example in test], risks))

    test_accuracy = accuracies[-1]
    summary = (
        f"Test accuracy peaks at {test_accuracy.max():.1%}, at a depth of "
        f"{DEPTHS[test_accuracy.argmax()]}, and is {test_accuracy[-1]:.1%} at {DEPTHS[-1]}. "
        f"The best AUC of any depth is {aucs.max():.3f}; ours is {model_auc:.3f}."
    )
    method = (
        f"ReLU layers of {WIDTH} units with 5% dropout read the question's text vector alone, for "
        f"{EPOCHS} epochs; figures are means over {SEED_COUNT} seeds. Half of the {len(train):,} "
        f"earlier and {len(test):,} later questions were removed, so chance is 50%, give or take "
        f"{0.98 / len(test) ** 0.5:.1%} on the test. Unlike the paper's, the input holds no "
        "annotation. Ours also reads wording, style, topics and the author's record."
    )
    rows: list[list[Cell]] = [[str(d), *row] for d, row in zip(DEPTHS, means.tolist(), strict=True)]
    percents = (100 * np.array(accuracies)).tolist()
    series = dict(zip(("Training", "Validation", "Test"), percents, strict=True))
    times = {"Training": seconds.tolist()}
    figures: list[Table | Chart] = [
        Table("By depth", COLUMNS, [*rows, ["Ours", None, None, None, None, model_auc]]),
        Chart("Accuracy", "Hidden layers", "Accuracy (%)", DEPTHS, series, log_x=True),
        Chart("Training time", "Hidden layers", "CPU seconds", DEPTHS, times),
    ]
    return Result(summary, method, figures)


def _balance_classes(examples: Sequence[Example], max_size: int, period: str) -> list[Example]:
    """Sample equally many removed and kept questions, at most `max_size` of each, shuffled."""
    rng = np.random.default_rng(0)
    kept, removed = (np.flatnonzero([e.removed == label for e in examples]) for label in (0, 1))
    require_count(len(removed), MIN_CLASS_SIZE, f"removed questions {period}")
    require_count(len(kept), MIN_CLASS_SIZE, f"kept questions {period}")
    size = min(max_size, len(kept), len(removed))
    sample = np.concatenate([rng.choice(rows, size, replace=False) for rows in (kept, removed)])
    return [examples[row] for row in rng.permutation(sample).tolist()]


def _to_tensors(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    embeddings = np.stack([example.features.question_embedding for example in examples])
    return torch.from_numpy(embeddings).float(), torch.tensor([e.removed for e in examples])


def _build_network(input_width: int, depth: int) -> nn.Module:
    layers = [nn.Linear(*sizes) for sizes in pairwise([input_width, *[WIDTH] * depth, 1])]
    for layer in layers:  # with the default initialization, the signal vanishes within ten layers
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    hidden = [part for layer in layers[:-1] for part in (layer, nn.ReLU(), nn.Dropout(0.05))]
    return nn.Sequential(*hidden, layers[-1], nn.Flatten(0))


def _train_and_score(depth: int, seed: int, datasets: list[tuple[Tensor, Tensor]]) -> Array:
    """Return the CPU seconds to train on the first dataset, each accuracy, and the last's AUC."""
    (x, y), *_, (x_test, y_test) = datasets
    with fixed_seed(seed):
        network = _build_network(x.shape[1], depth)
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        start = process_time()
        for _ in range(EPOCHS):
            for rows in torch.split(torch.randperm(len(x)), BATCH_SIZE):
                optimizer.zero_grad()
                cross_entropy(network(x[rows]), y[rows]).backward()  # type: ignore[no-untyped-call]
                optimizer.step()
        seconds = process_time() - start
    network.eval().requires_grad_(False)
    accuracies = [float(((network(x) > 0) == y).float().mean()) for x, y in datasets]
    return np.array([seconds, *accuracies, roc_auc_score(y_test, network(x_test))])
