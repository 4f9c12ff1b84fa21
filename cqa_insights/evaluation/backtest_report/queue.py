"""Evaluate the review queue's recall and precision by workload, and the calibration of risk."""

import numpy as np

from cqa_insights.evaluation.backtest import Replay
from cqa_insights.evaluation.intervals import estimate_proportion
from cqa_insights.evaluation.report import Cell, Column, Result, Table, require_count
from cqa_insights.history.facts import DAY
from cqa_insights.ml.arrays import Array

WORKLOADS = (0.02, 0.05, 0.1, 0.2)  # fractions of the questions that are reviewed
MIN_QUESTIONS, MIN_REMOVALS = 10, 5

COLUMNS = (
    Column("Moderators review"),
    Column("Posts", ",.0f"),
    Column("A day", ",.1f"),
    Column("Removals caught", ".0%", bar=True),
    Column("Reviews that end in removal", ".0%", bar=True),
)


def evaluate_flagging(replay: Replay) -> Result:
    removed, _, flagging_risk, is_newcomer, asked_at = _get_labeled_questions(replay)
    days = max(np.ptp(asked_at), 1) / DAY
    rank = np.argsort(np.argsort(-flagging_risk, kind="stable"))
    flagged = flagging_risk >= replay.threshold

    def build_row(name: str, reviewed: Array, removed: Array = removed) -> list[Cell]:
        count = int(reviewed.sum())
        precision = estimate_proportion(removed[reviewed]) if removed.any() else None
        return [name, count, count / days, estimate_proportion(reviewed[removed]), precision]

    rows = [
        build_row("Questions flagged by default", flagged),
        *(build_row(f"The riskiest {load:.0%}", rank < load * len(rank)) for load in WORKLOADS),
        build_row("Every newcomer's question, as is usual", is_newcomer),
        build_row("As many of the riskiest instead", rank < is_newcomer.sum()),
    ]
    if len(answers := _get_labeled_answers(replay)):
        rows.append(build_row("Answers flagged by default", *answers.T))

    summary = (
        f"The queue would have flagged {flagged.sum():,} of {len(flagged):,} questions, "
        f"{flagged.sum() / days:,.1f} a day. "
    )
    if removed.any():
        summary += (
            f"That catches {estimate_proportion(flagged[removed]):.0%} of the {removed.sum():,} "
            f"that were removed; reviewing as many at random would catch {flagged.mean():.0%}."
        )
    else:
        summary += "None of the questions was removed, so what it would catch cannot be measured."
    method = (
        f"A post is flagged from a risk of {replay.threshold:.0%}. Removed means closed or deleted "
        "as a bad post. Posts whose outcome is unknown, or too new to be settled, are left out."
    )
    return Result(summary, method, [Table("Workload and catch", COLUMNS, rows)])


def evaluate_calibration(replay: Replay) -> Result:
    removed, risk, *_ = _get_labeled_questions(replay)
    require_count(int(removed.sum()), MIN_REMOVALS, "removed questions in the tested period")
    order = np.argsort(risk, kind="stable")
    bins = np.split(order, [len(order) * decile // 10 for decile in (2, 4, 6, 8, 9)])
    names = ("Safest fifth", "Second fifth", "Middle fifth", "Fourth fifth", "Ninth tenth")
    rows: list[list[Cell]] = [
        [name, len(indices), float(risk[indices].mean()), estimate_proportion(removed[indices])]
        for name, indices in zip((*names, "Riskiest tenth"), bins, strict=True)
    ]
    columns = (
        Column("Questions by risk"),
        Column("Questions", ",.0f"),
        Column("Mean risk", ".1%"),
        Column("Really removed", ".1%", bar=True),
    )
    summary = (
        f"The mean risk was {risk.mean():.1%}, and {estimate_proportion(removed):.1%} were "
        f"removed. In the riskiest tenth it was {risk[bins[-1]].mean():.0%}, and "
        f"{estimate_proportion(removed[bins[-1]]):.0%} were removed."
    )
    method = "Where risks are true chances, each mean risk lies within the range beside it."
    return Result(summary, method, [Table("Risk against outcome", columns, rows)])


def _get_labeled_questions(replay: Replay) -> list[Array]:
    """Return five columns: is removed, risk, flagging risk, is by a newcomer, posting time."""
    rows = [
        (bool(e.removed), p.risk.value, p.risk.on_merit, p.risk.newcomer, e.features.times[0])
        for e, p in zip(replay.split.test_examples, replay.at_age[0], strict=True)
        if not np.isnan(e.removed)
    ]
    require_count(len(rows), MIN_QUESTIONS, "settled questions in the tested period")
    return [np.array(column) for column in zip(*rows, strict=True)]


def _get_labeled_answers(replay: Replay) -> Array:
    """Return a row of (is flagged, is removed) for each answer with a label."""
    risks = {a.id: a.risk.on_merit for p in replay.at_last_answer for a in p.answers}
    labels = (label for example in replay.split.test_examples for label in example.answer_labels)
    return np.array([(risks[post.id] >= replay.threshold, removed) for post, removed in labels])
