"""Train before a cutoff, then predict probes or test threads from the events up to each time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import batched
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from tqdm import tqdm

from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.history.jsonl import parse_time
from cqa_insights.history.lines import HistoryError, read_numbered_lines
from cqa_insights.history.threads import Thread
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.predictions import Prediction
from cqa_insights.ml.sources import FeatureSources
from cqa_insights.ml.training import train

ThreadAtTime = tuple[Thread, datetime]

BATCH_SIZE = 1000
AGES = {0: "When asked", 1: "After an hour", 6: "After 6 hours", 24: "After a day"}


class Probe(msgspec.Struct, frozen=True):
    question: str | int
    at: str
    task: Literal["removal", "popular", "answers", "next", "ranking"]
    horizon_hours: Annotated[float, msgspec.Meta(gt=0)] = 24


def train_before(
    threads: Sequence[Thread], cutoff: datetime, sources: FeatureSources, *, progress: bool = False
) -> Bundle:
    """Return the bundle that a first nightly run would produce from the events before `cutoff`."""
    until = cutoff - timedelta(microseconds=1)
    return train(threads, until, sources, Bundle.load_starter(sources.encoder), progress=progress)


def read_probes(path: Path, threads: Sequence[Thread]) -> list[tuple[Probe, ThreadAtTime]]:
    """Return each probe in `path` with its thread and time, or raise `HistoryError`."""
    threads_by_id = {thread.question.id: thread for thread in threads}
    probes = []
    for line_number, line in read_numbered_lines(path):
        if not line.strip():
            continue
        try:
            probe = msgspec.json.decode(line, type=Probe, strict=False)
            at, thread = parse_time(probe.at), threads_by_id.get(str(probe.question))
            if not thread or at < thread.question.at:
                raise ValueError(f"the history has no question {probe.question!r} by {probe.at}")
        except (ValueError, msgspec.DecodeError) as error:
            raise HistoryError(path, line_number, str(error)[:300]) from None
        probes.append((probe, (thread, at)))
    return probes


def predict_in_batches(
    bundle: Bundle,
    inputs: Sequence[ThreadAtTime],
    sources: FeatureSources,
    *,
    progress: bool = False,
) -> list[Prediction]:
    """Predict each distinct item of `inputs` once, batching threads that are close in time."""
    keys = [(thread.question.at, thread.question.id, at) for thread, at in inputs]
    distinct = dict(zip(keys, inputs, strict=True))
    order = sorted(distinct)
    by_key: dict[tuple[datetime, str, datetime], Prediction] = {}
    for start in tqdm(range(0, len(order), BATCH_SIZE), "Predicting", disable=not progress):
        batch = order[start : start + BATCH_SIZE]
        predictions = bundle.predict([distinct[key] for key in batch], sources)
        by_key.update(zip(batch, predictions, strict=True))
    return [by_key[key] for key in keys]


def answer_probes(
    bundle: Bundle,
    probes: Sequence[tuple[Probe, ThreadAtTime]],
    sources: FeatureSources,
    *,
    progress: bool = False,
) -> Iterator[dict[str, Any]]:
    inputs = [item for _, item in probes]
    predictions = predict_in_batches(bundle, inputs, sources, progress=progress)
    for (probe, _), prediction in zip(probes, predictions, strict=True):
        yield _serialize_prediction(probe, prediction)


def _serialize_prediction(probe: Probe, prediction: Prediction) -> dict[str, Any]:
    match probe.task:
        case "removal":
            return {"removal_risk": prediction.risk.value}
        case "popular":
            return {"popular_probability": prediction.popularity}
        case "answers":
            outlook = prediction.forecast.get_outlook(probe.horizon_hours)
            return {
                "expected_answers": outlook.expected,
                "answers_interval": [outlook.low, outlook.high],
                "answer_probability": outlook.chance,
            }
        case "next":
            return {"next_answer_hours": prediction.forecast.get_median_wait(probe.horizon_hours)}
        case "ranking":
            return {"ranking": [answer.id for answer in prediction.answers]}


@dataclass(frozen=True)
class Replay:
    """Each list of predictions is in the order of `split.test_threads`."""

    split: TemporalSplit
    threshold: float
    at_age: dict[int, list[Prediction]]  # by hours since the question
    at_last_answer: list[Prediction]

    @classmethod
    def from_bundle(cls, split: TemporalSplit, bundle: Bundle, *, progress: bool = False) -> Self:
        threads = split.test_threads
        inputs = [(t, t.question.at + timedelta(hours=age)) for age in AGES for t in threads]
        inputs += [(t, max(post.at for post in (t.question, *t.answers))) for t in threads]
        predictions = predict_in_batches(bundle, inputs, split.sources, progress=progress)
        *by_age, last = map(list, batched(predictions, len(threads)))
        return cls(split, bundle.card.threshold, dict(zip(AGES, by_age, strict=True)), last)
