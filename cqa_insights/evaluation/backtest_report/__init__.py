"""Report to a forum's owner how the models would have performed on its history."""

from cqa_insights.evaluation.backtest import Replay
from cqa_insights.evaluation.backtest_report import forecasts, queue, ranking
from cqa_insights.evaluation.report import Report, run_analysis
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.ml.bundle import Bundle


def build_report(name: str, split: TemporalSplit, bundle: Bundle, *, progress: bool) -> Report:
    replay = Replay.from_bundle(split, bundle, progress=progress)
    sections = [
        run_analysis("The review queue", queue.evaluate_flagging, replay),
        run_analysis("Calibration of risk", queue.evaluate_calibration, replay),
        run_analysis("Answer forecasts", forecasts.evaluate_forecasts, replay),
        run_analysis("Answer ranking", ranking.evaluate_ranking, replay),
    ]
    return Report(f"Backtest of {name}", f"{split}{_describe_starters(bundle)}", sections)


def _describe_starters(bundle: Bundle) -> str:
    """Return a sentence for each head that was not promoted, with the cause."""
    text = ""
    for name, verdict in bundle.card.verdicts.items():
        if not verdict.promoted:
            cause = "the history taught nothing clearly better"
            if verdict.missing:
                cause = f"it needs more history ({verdict.format_missing()})"
            text += f" The starter's {name} model stayed in use: {cause}."
    return text
