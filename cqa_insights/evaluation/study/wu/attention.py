"""Test whether attention selects the answers with the most comments: the paper's Table 5."""

from collections import defaultdict

import numpy as np

from cqa_insights.evaluation.intervals import estimate_mean
from cqa_insights.evaluation.report import Cell, Column, Result, Table, require_count
from cqa_insights.evaluation.study.wu.comparison import Comparison
from cqa_insights.evaluation.study.wu.method import PAPER_BEST
from cqa_insights.ml.arrays import Array
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.features.timeline import PostCounter

CUTOFFS = (10, 20)
MAX_ANSWERS = 1000  # longer threads are skipped, because attention is quadratic in length
MIN_THREADS = 5
RANDOM, OLDEST = "At random", "Oldest first"


def evaluate_attention(comparison: Comparison) -> Result:
    threads = [t for t in comparison.test_threads if CUTOFFS[-1] < len(t.times) - 2 < MAX_ANSWERS]
    require_count(len(threads), MIN_THREADS, f"tested threads of over {CUTOFFS[-1] + 1} answers")
    commented = [(thread, counts) for thread in threads if (counts := _count_comments(thread))]
    require_count(len(commented), MIN_THREADS, "long tested threads with comments on their answers")

    scores = defaultdict(list)
    rng = np.random.default_rng(0)
    for thread, counts in commented:
        size = len(thread.times) - 1
        matrices = {RANDOM: rng.random((size, size)), OLDEST: np.tile(-np.arange(size), (size, 1))}
        for name, method in comparison.methods.items():
            for kind, matrix in method.compute_attention(thread).items():
                matrices[f"{name}, {kind}"] = matrix
        # Break ties in attention at random, with the same permutation for every method.
        permutations = {k: rng.permutation(k) for k in counts}
        for name, matrix in matrices.items():
            steps = [
                score_attention(matrix[k, 1:][p], counts[k][p]) for k, p in permutations.items()
            ]
            scores[name].append(np.mean(steps, 0))

    metrics = {name: list(map(estimate_mean, np.transpose(rows))) for name, rows in scores.items()}
    precision = {name: estimates[0].value for name, estimates in metrics.items()}
    summary = (
        f"P@10 for {PAPER_BEST} is {precision[f'{PAPER_BEST}, prior']:.3f} by prior attention and "
        f"{precision[f'{PAPER_BEST}, posterior']:.3f} by posterior. Answers at random give "
        f"{precision[RANDOM]:.3f}, and the oldest answers {precision[OLDEST]:.3f}."
    )
    method_text = (
        f"In {len(commented):,} threads, as each answer from the 22nd on arrives, the "
        "answers with most attention are compared with those that have most comments so far. "
        "Answers tied for the last places share them. Each thread counts once."
    )
    names = [f"{metric}@{cutoff}" for metric in ("P", "NDCG") for cutoff in CUTOFFS]
    columns = [Column("Order"), *(Column(name, best="high") for name in names)]
    rows: list[list[Cell]] = [[name, *estimates] for name, estimates in metrics.items()]
    return Result(summary, method_text, [Table("Attention against comment counts", columns, rows)])


def score_attention(attention: Array, comment_counts: Array) -> list[float]:
    """Return the precision at each of `CUTOFFS`, then the NDCG at each."""
    order, descending = np.argsort(-attention, kind="stable"), np.sort(comment_counts)[::-1]
    precision, ndcg = [], []
    for k in CUTOFFS:
        above, tied = comment_counts > descending[k - 1], comment_counts == descending[k - 1]
        relevance = (above + tied * (k - above.sum()) / tied.sum())[order[:k]]
        discount = 1 / np.log2(np.arange(k) + 2)
        precision.append(float(relevance.mean()))
        ndcg.append(float(relevance @ discount / discount.sum()))
    return precision + ndcg


def _count_comments(thread: ThreadFeatures) -> dict[int, Array]:
    """Map k to the comment counts of answers 1 to k when answer k + 1 arrives, unless all zero."""
    size, comments = len(thread.times), {}
    for k in range(CUTOFFS[-1] + 1, size - 1):
        counters = thread.timeline.get_post_counters(thread.times[k + 1], size)
        comments[k] = counters[1 : k + 1, PostCounter.COMMENTS]
    return {k: counts for k, counts in comments.items() if counts.any()}
