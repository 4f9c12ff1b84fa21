"""Measure what each ensemble member adds, by refitting the stacking weights without it.

python -m benchmarks.ablation [CASE ...]

The starter contains every member, so it is always excluded, and every head is promoted.
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.cases import CASE_NAMES, MAIN_METRICS, Case, print_header, print_row
from cqa_insights.evaluation.backtest import train_before
from cqa_insights.ml.estimators.parpp import Parpp, ParppOutput
from cqa_insights.ml.estimators.stacking import STARTER, StackingWeights
from cqa_insights.ml.predictions import HORIZONS, Verdict
from cqa_insights.ml.serialization import map_components

PROMOTED = Verdict(promoted=True, cause="first_model", outcomes=0)

fit_weights, run_parpp = StackingWeights.fit, Parpp.transform  # before they are patched


def ablate_members(case: Case, *members: str) -> list[dict[str, float]]:
    """Train once, and return the metrics without each of `members` in turn."""
    fit_args = {}  # by the id of the fitted weights; each entry keeps them alive

    def fit_without(member: str, scores: dict[str, Any], *args: Any) -> StackingWeights:
        weights = fit_weights(
            {m: z for m, z in scores.items() if m not in (member, STARTER)}, *args
        )
        fit_args[id(weights)] = weights, dict(scores), *args  # the caller adds to `scores`
        return weights

    def refit_without(member: str, weights: StackingWeights) -> StackingWeights:
        entry = fit_args.get(id(weights))
        return fit_without(member, *entry[1:]) if entry else weights

    with (
        patch.object(StackingWeights, "fit", partial(fit_without, members[0])),
        patch("cqa_insights.ml.training.compare_with_live", return_value=PROMOTED),
    ):
        bundle = train_before(case.threads, case.train_until, case.sources)
    bundles = (map_components(bundle, StackingWeights, partial(refit_without, m)) for m in members)
    return [case.compute_metrics(case.predict(ablated)) for ablated in bundles]


def get_constant_parpp_output(*args: Any) -> ParppOutput:
    """Replace `Parpp.transform`, so that no head receives PARPP's state or attention."""
    output = run_parpp(*args)
    output.sequences.posterior[:] = 0
    hazard = np.ones_like(output.hazard) * np.log1p(HORIZONS)
    return replace(output, hazard=hazard, state=output.state * 0, attention=output.attention * 0)


def main(names: list[str]) -> None:
    print_header("Case", "Figure", "All parts", "No networks", "No trees", "No PARPP")
    for case in map(Case, names):
        results = ablate_members(case, "", "network", "trees")
        has_forecasts = "next.log_error" in results[0]
        with patch.object(Parpp, "transform", get_constant_parpp_output):
            results += ablate_members(case, "parpp") if has_forecasts else results[:1]
        for name in MAIN_METRICS:
            if name in results[0]:
                print_row(case.name, name, *(metrics[name] for metrics in results))


if __name__ == "__main__":
    main(sys.argv[1:] or CASE_NAMES)
