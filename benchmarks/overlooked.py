"""Test whether answers flagged as overlooked later outscore matched unflagged answers.

python -m benchmarks.overlooked [CASE ...]

Each answer to a question after `train_until` is scored an hour after it was posted. Answers are
matched on their position and on their approximate delay after the question.
"""

import sys
from collections import defaultdict
from datetime import timedelta
from math import log2

import numpy as np

from benchmarks.cases import Case, format_interval, print_header, print_row
from cqa_insights.evaluation.backtest import predict_in_batches, train_before

AGE = timedelta(hours=1)
MAX_THREADS, MAX_ANSWERS = 4000, 10


def main(names: list[str]) -> None:
    print_header("Case", "Flagged", "Answers", "Outscores a match", "95%")
    for case in map(Case, names):
        bundle = train_before(case.threads, case.train_until, case.sources)
        threads = case.threads[case.train_size :][:MAX_THREADS]
        answers = [(t, n, a) for t in threads for n, a in enumerate(t.answers[:MAX_ANSWERS]) if n]
        inputs = [(thread, answer.at + AGE) for thread, _, answer in answers]
        predictions = predict_in_batches(bundle, inputs, case.sources)
        flagged, controls = [], defaultdict(list)
        for (thread, position, answer), prediction in zip(answers, predictions, strict=True):
            stratum = position, round(log2(1 + (answer.at - thread.question.at) / AGE))
            final_score = thread.states[answer.id].score
            if next(a.overlooked for a in prediction.answers if a.id == answer.id):
                flagged.append((stratum, final_score))
            else:
                controls[stratum].append(final_score)
        # The probability of outscoring a control, with a tie counted as 0.5.
        wins = [
            np.sign(score - np.array(controls[stratum])).mean() / 2 + 0.5
            for stratum, score in flagged
            if controls[stratum]
        ]
        interval = format_interval(np.random.default_rng(0).choice(wins, (1000, len(wins))).mean(1))
        print_row(case.name, len(flagged), len(answers), f"{np.mean(wins):.3f}", interval)


if __name__ == "__main__":
    main(sys.argv[1:] or ["college", "onstartups", "travel"])
