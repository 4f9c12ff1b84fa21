"""Run `cqa_backtest` on each case, and check the case's targets and resource limits.

python -m benchmarks.scoreboard [CASE ...]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import (
    CASE_NAMES,
    Case,
    Predictions,
    format_interval,
    print_header,
    print_row,
    scorer,
)
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.estimators.stacking import StackingWeights
from cqa_insights.ml.serialization import map_components
from cqa_insights.ml.training import MAX_THREADS

MAX_SECONDS, MAX_MIB = 600, 4096
MAX_COVERAGE = 0.96  # of an 80% interval, which covers more than 80% because counts are discrete
TREES_ONLY = StackingWeights({"trees": 1}, 0)


def run_backtest(case: Case) -> tuple[Predictions, Bundle, float, float]:
    """Return the command's predictions, bundle, seconds and peak MiB, with a warm vector cache."""
    threads = case.threads[max(case.train_size - MAX_THREADS, 0) :]
    case.sources.get_embeddings([post for t in threads for post in (t.question, *t.answers)])
    with TemporaryDirectory() as directory:
        out, bundle = Path(directory, "predictions.jsonl"), Path(directory, "bundle")
        command = [sys.executable, "manage.py", "cqa_backtest", str(case.history_path), "-v0"]
        command += ["--train-until", case.config["train_until"], "--probes", str(case.probe_path)]
        started = time.monotonic()
        process = subprocess.Popen([*command, "--out", str(out), "--bundle", str(bundle)])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{case.name}: cqa_backtest failed")
        cost = time.monotonic() - started, usage.ru_maxrss / 1024
        return scorer.read_lines(out), Bundle.from_bytes(bundle.read_bytes()), *cost


def evaluate_case(case: Case) -> tuple[list[str], str]:
    """Print the rows of `case`. Return its missed targets, and a line with its time and memory."""
    predictions, bundle, seconds, mib = run_backtest(case)
    if error := scorer.check(case.outcomes, case.probes, predictions):
        sys.exit(f"{case.name}: {error}")
    metrics = case.compute_metrics(predictions)
    trees_only = map_components(bundle, StackingWeights, lambda _: TREES_ONLY)
    ensemble, trees = case.bootstrap_metrics(predictions, case.predict(trees_only))
    misses = []
    for name, target in case.config["targets"].items():
        is_too_wide = name == "answers.covered" and metrics[name] > MAX_COVERAGE
        if not (is_met := scorer.meets(name, metrics[name], target) and not is_too_wide):
            misses.append(name)
        print_row(
            case.name,
            name,
            metrics[name],
            format_interval(ensemble[name]),
            case.config["references"]["boosted"][name],
            target,
            "met" if is_met else "**missed**",
            format_interval(ensemble[name] - trees[name], "+"),
        )
    misses += ["time"] * (seconds > MAX_SECONDS) + ["memory"] * (mib > MAX_MIB)
    cost = f"{case.name}: {seconds:.0f} s, {mib:.0f} MiB"
    return [f"{case.name}:{miss}" for miss in misses], cost


def main(names: list[str]) -> int:
    print_header("Case", "Figure", "Ours", "95%", "`boosted`", "Target", "", "Less our trees, 95%")
    results = [evaluate_case(Case(name)) for name in names]
    print("", *(cost for _, cost in results), sep="\n")
    misses = [miss for case_misses, _ in results for miss in case_misses]
    print(f"Missed {len(misses)}: {' '.join(misses)}" if misses else "Every target is met.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or CASE_NAMES))
