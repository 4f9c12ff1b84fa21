"""Compare the predicted order of answers with a baseline: votes so far, then age."""

from collections.abc import Iterator

import numpy as np

from cqa_insights.evaluation.backtest import AGES, Replay
from cqa_insights.evaluation.intervals import estimate_mean
from cqa_insights.evaluation.report import Cell, Column, Result, Table, require_count
from cqa_insights.ml.arrays import Array

MIN_THREADS = 10
PAIR_ACCURACY, TOP_ACCURACY = range(2)  # indices into the result of `score_ranking`

COLUMNS = (
    Column("Ranked"),
    Column("Threads", ",.0f"),
    Column("Ours", ".1%"),
    Column("By votes", ".1%"),
    Column("Our lead", "+.1%"),
)


def evaluate_ranking(replay: Replay) -> Result:
    by_age = {name: np.array(list(_iter_scores(replay, age))) for age, name in AGES.items() if age}
    noun = "tested threads whose first day's answers ended with different scores"
    require_count(max(map(len, by_age.values())), MIN_THREADS, noun)
    by_age = {name: scores for name, scores in by_age.items() if len(scores) >= MIN_THREADS}

    def build_table(title: str, metric: int) -> Table:
        rows: list[list[Cell]] = []
        for name, scores in by_age.items():
            model, baseline = scores[..., metric].T
            means = float(model.mean()), float(baseline.mean())
            rows.append([name, len(scores), *means, estimate_mean(model - baseline)])
        return Table(title, COLUMNS, rows)

    pairs = build_table("Pairs in the right order", PAIR_ACCURACY)
    name, _, model, baseline, lead = max(pairs.rows, key=lambda row: len(by_age[str(row[0])]))
    summary = (
        f"{name}, {model:.0%} of pairs of answers were in their final order, against "
        f"{baseline:.0%} by votes: a lead of {lead:+.1%}."
    )
    method = (
        "The answers posted so far are judged by their final scores. Sorting by votes uses the "
        "votes recorded by then, oldest answer first among equals. Where a history dates its votes "
        "late, as a Stack Exchange dump does by up to a day, neither side sees them in time."
    )
    return Result(summary, method, [pairs, build_table("Best answer first", TOP_ACCURACY)])


def score_ranking(final_scores: Array) -> tuple[float, bool]:
    """Return the fraction of unequal pairs in descending order, and whether the best is first."""
    is_better = final_scores[:, None] > final_scores
    return np.triu(is_better).sum() / is_better.sum(), final_scores[0] == final_scores.max()


def _iter_scores(replay: Replay, age: int) -> Iterator[list[tuple[float, bool]]]:
    """Yield the model's and the baseline's metrics for each thread with unequal final scores."""
    columns = replay.split.test_threads, replay.split.test_examples, replay.at_age[age]
    for thread, example, prediction in zip(*columns, strict=True):
        scores = zip(thread.answers, example.final_scores, strict=True)
        final = {answer.id: score for answer, score in scores if not np.isnan(score)}
        _, *states = thread.as_of(prediction.forecast.at).states.values()
        by_votes = [s.post.id for s in sorted(states, key=lambda s: (bool(s.deleted), -s.score))]
        orders = [
            np.array([final[key] for key in order if key in final])
            for order in ([answer.id for answer in prediction.answers], by_votes)
        ]
        if len(set(orders[0])) > 1:
            yield [score_ranking(order) for order in orders]
