"""Measure how votes concentrate on top and early answers: the paper's Table 3 and Figure 6."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import Array

FRACTIONS = np.arange(21) / 20  # of a thread's answers
TENTH, FIFTH = 2, 4  # indices into FRACTIONS
MIN_ANSWERS = MIN_THREADS = MAX_TOPICS = 10

COLUMNS = (
    Column("Topic"),
    Column("Threads", ",.0f"),
    *(Column(name, ".1%") for name in ("Top 10%", "Top 20%", "Earliest 10%", "Earliest 20%")),
)


def measure_vote_concentration(threads: Sequence[Thread]) -> Result:
    threads = [thread for thread in threads if len(thread.answers) >= MIN_ANSWERS]
    require_count(len(threads), MIN_THREADS, f"threads of {MIN_ANSWERS} answers or more")
    voted = [(t.question.topics, votes) for t in threads if (votes := _get_votes(t)).any()]
    require_count(len(voted), MIN_THREADS, "long threads with votes on their answers")
    curves = np.array([[_cumulate_votes(np.sort(v)[::-1]), _cumulate_votes(v)] for _, v in voted])

    def build_row(name: str, curves: Array) -> list[Cell]:
        return [name, len(curves), *curves.mean(0)[:, [TENTH, FIFTH]].ravel().tolist()]

    topic_sizes = Counter(topic for topics, _ in voted for topic in dict.fromkeys(topics))
    rows = [
        build_row(topic, curves[[topic in topics for topics, _ in voted]])
        for topic, count in topic_sizes.most_common(MAX_TOPICS)
        if count >= MIN_THREADS
    ]
    top, earliest = 100 * curves.mean(0)
    summary = (
        f"A thread's top tenth of answers holds {top[TENTH]:.0f}% of its votes, and its earliest "
        f"tenth {earliest[TENTH]:.0f}%. On Zhihu the paper found 82% and 30%."
    )
    method = (
        f"Every thread of {MIN_ANSWERS} answers or more that has votes counts once. A score below "
        "zero counts as none. Early answers may be better as well as more seen."
    )
    x = (100 * FRACTIONS).tolist()
    series = {"Top answers": top.tolist(), "Earliest answers": earliest.tolist(), "Even": x}
    rows.append(build_row("All threads", curves))
    table = Table("The share of a thread's votes", COLUMNS, rows)
    chart = Chart("Votes held by a share of the answers", "Answers (%)", "Votes (%)", x, series)
    return Result(summary, method, [table, chart])


def _get_votes(thread: Thread) -> Array:
    return np.array([max(thread.states[answer.id].score, 0) for answer in thread.answers])


def _cumulate_votes(votes: Array) -> Array:
    """Return the proportion of `votes` that each leading fraction of the answers has."""
    cumulative = np.append(0, votes.cumsum()) / votes.sum()
    return np.asarray(np.interp(FRACTIONS, np.linspace(0, 1, len(cumulative)), cumulative))
