"""Time PARPP and EasyTPP's models with one training loop on identical batches."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import torch
from easy_tpp.config_factory import ModelConfig
from easy_tpp.model import NHP, RMTPP, THP
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.bench.probes.forum import read_newest_threads
from benchmarks.bench.probes.process import time_call
from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.ml.arrays import split_rows
from cqa_insights.ml.estimators import parpp
from cqa_insights.ml.estimators.networks import train_network
from cqa_insights.ml.estimators.parpp_network import ENCODER_WIDTH
from cqa_insights.ml.estimators.parpp_sequences import E_STEP_INTERVAL
from cqa_insights.ml.examples import build_training_examples
from cqa_insights.ml.heads.forecast import Forecaster
from cqa_insights.ml.pretrained.names import ENGLISH

ROUNDS = 3


def measure_throughput(history: Path, questions: int) -> dict[str, float]:
    """Return each model's events per second. PARPP's time includes batching and E-steps."""
    network, kwargs = _capture_training_args(history, questions)
    dataset, rows = kwargs["loss"].__self__, kwargs["rows"]
    batches = kwargs["batch_sampler"](rows, np.random.default_rng(0))
    run_epochs = partial(
        train_network, rows=rows, batch_sampler=lambda *_: batches, epochs=E_STEP_INTERVAL
    )
    trainers: dict[str, Callable[[], object]] = {
        "PARPP": partial(run_epochs, network, kwargs["loss"], before_epoch=kwargs["before_epoch"])
    }

    gaps = split_rows(dataset.gaps, dataset.lengths)
    padded = {batch[0]: _pad_batch([gaps[row] for row in batch]) for batch in batches}
    config = ModelConfig(
        hidden_size=ENCODER_WIDTH, num_event_types=1, num_event_types_pad=2, gpu=-1
    )
    config.pad_token_id = 1
    for model in (NHP(config), RMTPP(config), THP(config)):
        trainers[type(model).__name__] = partial(
            run_epochs, model, lambda module, batch: module.loglike_loss(**padded[batch[0]])[0]
        )

    times = [{name: time_call(train) for name, train in trainers.items()} for _ in range(ROUNDS)]
    events = E_STEP_INTERVAL * dataset.lengths[rows].sum()
    return {name: float(events / median(t[name] for t in times)) for name in trainers}


def _capture_training_args(history: Path, questions: int) -> tuple[nn.Module, dict]:
    """Start a real fit, and return PARPP's network and its arguments to `train_network`."""
    threads = read_newest_threads(history, questions)
    until = max(thread.events[-1].at for thread in threads)
    sources = build_offline_sources(threads, open_vector_cache(ENGLISH))
    examples = build_training_examples(threads, until, sources).examples
    with (
        mock.patch.object(parpp, "train_network", side_effect=InterruptedError) as train,
        suppress(InterruptedError),
    ):
        Forecaster.fit(examples, None)
    return train.call_args.args[0], dict(train.call_args.kwargs)


def _pad_batch(gaps: list[np.ndarray]) -> dict[str, Tensor]:
    """Return EasyTPP's inputs for the same `gaps` that PARPP scores."""
    deltas = [torch.tensor([0, *row], dtype=torch.float32) for row in gaps]
    mask = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in deltas], True)
    future_mask = torch.ones(mask.shape[1], mask.shape[1], dtype=torch.bool).triu(1)
    return {
        "time_seqs": pad_sequence(deltas, True).cumsum(1),
        "time_delta_seqs": pad_sequence(deltas, True),
        "type_seqs": (~mask).long(),
        "seq_non_pad_mask": mask,
        "attention_mask": future_mask | ~mask[:, None],
    }
