"""Compare the served model with the starter as a forum's history grows.

python -m benchmarks.learning_curve [CASE ...]

Each row keeps only the last N questions before the case's `train_until`. The gain is the
difference between the served model's metric and the starter's, signed so that positive is better.
"""

import sys

import numpy as np

from benchmarks.cases import (
    MAIN_METRICS,
    Case,
    format_interval,
    is_higher_better,
    print_header,
    print_row,
)
from cqa_insights.evaluation.backtest import train_before
from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.pretrained.names import ENGLISH

TRAIN_SIZES = (0, 100, 300, 1000, 3000, 10_000)


def main(names: list[str]) -> int:
    print_header("Case", "Questions", "Figure", "Starter", "Served", "Gain, 95%")
    regressions = []
    for case in map(Case, names):
        for size in sorted({min(size, case.train_size) for size in TRAIN_SIZES}):
            threads = case.threads[case.train_size - size :]
            sources = build_offline_sources(threads, open_vector_cache(ENGLISH))
            bundles = Bundle.load_starter(ENGLISH), train_before(threads, case.train_until, sources)
            predictions = [case.predict(bundle, sources) for bundle in bundles]
            metrics = list(map(case.compute_metrics, predictions))
            starter, served = case.bootstrap_metrics(*predictions)
            for name in (name for name in MAIN_METRICS if name in starter):
                gain = (served[name] - starter[name]) * (1 if is_higher_better(name) else -1)
                values = (model[name] for model in metrics)
                print_row(case.name, size, name, *values, format_interval(gain, "+"))
                if np.quantile(gain, 0.975) < 0:
                    regressions.append(f"{case.name}:{size}:{name}")
    print("Significantly worse:", " ".join(regressions) or "none")
    return bool(regressions)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["stackoverflow", "travel"]))
