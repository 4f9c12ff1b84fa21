"""Load the real forum histories in ../shared/cases, and their scorer."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from typing import Any

import numpy as np

from cqa_insights.evaluation.backtest import answer_probes, read_probes
from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.history.jsonl import parse_time
from cqa_insights.history.reading import read_history
from cqa_insights.history.threads import Thread, group_threads
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.pretrained.names import ENGLISH
from cqa_insights.ml.sources import FeatureSources

SHARED = Path(__file__).parents[2] / "shared"
CASE_NAMES = sorted(path.name for path in SHARED.glob("cases/*"))
MAIN_METRICS = ("answers.deviance", "next.log_error", "ranking.pairs", "removal.auc", "popular.auc")
RESAMPLE_COUNT = 200

Predictions = list[dict[str, Any]]  # one for each probe

scorer = SimpleNamespace(**run_path(str(SHARED / "score.py")))


class Case:
    def __init__(self, name: str) -> None:
        directory = SHARED / "cases" / name
        self.name = name
        self.history_path = directory / "history.jsonl.gz"
        self.probe_path = directory / "probes.jsonl"
        self.config = json.loads((directory / "case.json").read_text())
        self.train_until = parse_time(self.config["train_until"])
        self.probes = scorer.read_lines(self.probe_path)

    @cached_property
    def threads(self) -> list[Thread]:
        return group_threads(read_history(self.history_path))

    @cached_property
    def train_size(self) -> int:
        return sum(thread.question.at < self.train_until for thread in self.threads)

    @cached_property
    def sources(self) -> FeatureSources:
        return build_offline_sources(self.threads, open_vector_cache(ENGLISH))

    @cached_property
    def outcomes(self) -> Any:
        return scorer.Outcomes(scorer.read_lines(self.history_path))

    def predict(self, bundle: Bundle, sources: FeatureSources | None = None) -> Predictions:
        probes = read_probes(self.probe_path, self.threads)
        return list(answer_probes(bundle, probes, sources or self.sources))

    def compute_metrics(self, predictions: Predictions) -> dict[str, float]:
        return dict(scorer.score(self.outcomes, self.probes, predictions))

    def bootstrap_metrics(self, *models: Predictions) -> list[dict[str, Any]]:
        """Score each of `models` on the same bootstrap samples of questions, to pair them."""
        rows_by_question = defaultdict(list)
        for row, probe in enumerate(self.probes):
            rows_by_question[probe["question"]].append(row)
        groups, rng = list(rows_by_question.values()), np.random.default_rng(0)
        replicates: list[dict[str, list[float]]] = [defaultdict(list) for _ in models]
        for _ in range(RESAMPLE_COUNT):
            rows = [row for i in rng.integers(len(groups), size=len(groups)) for row in groups[i]]
            probes = [self.probes[row] for row in rows]
            for predictions, metrics in zip(models, replicates, strict=True):
                sample = [predictions[row] for row in rows]
                for name, value in scorer.score(self.outcomes, probes, sample).items():
                    metrics[name].append(value)
        return [{name: np.array(values) for name, values in m.items()} for m in replicates]


def format_interval(replicates: Sequence[float], sign: str = "") -> str:
    low, high = np.quantile(replicates, [0.025, 0.975])
    return f"{low:{sign}.3f} to {high:{sign}.3f}"


def is_higher_better(metric: str) -> bool:
    return metric.split(".")[1] in scorer.HIGHER_IS_BETTER


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
