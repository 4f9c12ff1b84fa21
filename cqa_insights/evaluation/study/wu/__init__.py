"""Replicate Wu, Wen and Liang (2024): the Posterior Attention Recurrent Point Process (PARPP)."""

from cqa_insights.evaluation.report import Section, run_analysis
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.evaluation.study.wu import attention, counts, matthew, timing
from cqa_insights.evaluation.study.wu.comparison import Comparison


def build_sections(split: TemporalSplit, *, progress: bool = False) -> list[Section]:
    comparison = Comparison(split, progress=progress)
    threads = [*split.train_threads, *split.test_threads]
    return [
        run_analysis("Wu: the next answer's time", timing.evaluate_waits, comparison),
        run_analysis("Wu: the number of answers", counts.evaluate_counts, comparison),
        run_analysis("Wu: attention", attention.evaluate_attention, comparison),
        run_analysis("Wu: the Matthew effect", matthew.measure_vote_concentration, threads),
    ]
