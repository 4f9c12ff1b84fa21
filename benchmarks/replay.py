"""Replay a history through the live pipeline, with weekly retraining and with a frozen model.

    python -m benchmarks.replay HISTORY OUT [--weeks 52] [--weeks-before N]

An adapter serves the history as of a simulated clock. Change records, the ledger, scoring and
training run unmodified on a temporary SQLite database. The output is OUT.json and OUT.png.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from unittest import mock

import django
import numpy as np
from django.conf import settings
from django.core.management import call_command
from matplotlib.figure import Figure
from sklearn.metrics import mean_poisson_deviance, roc_auc_score
from tqdm import tqdm

from benchmarks.replayed_forum import Clock, ReplayedForum
from cqa_insights.history.events import Question
from cqa_insights.history.labels import Label, get_label
from cqa_insights.history.reading import read_history

DAY, WEEK, LABEL_DELAY = timedelta(days=1), timedelta(weeks=1), timedelta(days=30)
WEEKS_PER_POINT = 4
METRIC_TITLES = {
    "removal": "Removal, AUC",
    "popularity": "Popularity, AUC",
    "answers": "First day's answers, deviance (lower is better)",
}


def replay_history(start, weeks):
    """Return each model's predictions for each question at posting, and the training runs."""
    from cqa_insights.inference import serving
    from cqa_insights.models import ChangeRecord, FirstScore, LedgerEvent
    from cqa_insights.workers import backfill, scheduler
    from cqa_insights.workers.training import run_training

    backfill.sync_all_threads(progress=True)
    runs = [run_training()]
    backfill.score_all_threads(progress=True)
    frozen, predictions = serving.load_live_model(), {"retrained": {}, "never retrained": {}}

    for week in tqdm(range(weeks), "Replaying", unit="week"):
        end = start + (week + 1) * WEEK
        questions = [t.question for t in ReplayedForum.threads.values()]
        questions = [question for question in questions if Clock.at < question.at <= end]
        for at in [*(question.at for question in questions), end]:
            changed, Clock.at = ReplayedForum.get_changed_threads(Clock.at, at), at
            ChangeRecord.objects.bulk_create(ChangeRecord(thread=key) for key in changed)
            scheduler.run_until_idle(scheduler.process_next_batch)

        keys = [question.id for question in questions]
        scores = FirstScore.objects.filter(post__in=keys, live=True)
        threads = LedgerEvent.objects.load_threads(keys)
        inputs = [(threads[score.pk], score.posted_at) for score in scores]
        for score, prediction in zip(
            scores, frozen.bundle.predict(inputs, frozen.sources), strict=True
        ):
            predictions["retrained"][score.pk] = (
                score.risk,
                score.popularity,
                score.answers_in_a_day,
            )
            expected = prediction.forecast.get_outlook(24).expected
            predictions["never retrained"][score.pk] = (
                prediction.risk.value,
                prediction.popularity,
                expected,
            )
        runs.append(run_training())
    return predictions, runs


def compute_metrics(predictions):
    """Score `predictions`, by question key, against the outcomes in the whole history."""
    threads = [ReplayedForum.threads[key] for key in predictions]
    states = [t.as_of(t.question.at + LABEL_DELAY).states[t.question.id] for t in threads]
    engagement = np.array([state.score + state.bookmark_count for state in states])
    labels = np.array([get_label(t, t.question.id) for t in threads])
    is_known = labels != Label.UNKNOWN
    answers = [len(t.as_of(t.question.at + DAY).answers) for t in threads]
    risk, popularity, expected = np.array(list(predictions.values())).T
    return {
        "questions": len(threads),
        "removal": roc_auc_score(labels[is_known] == Label.REMOVED, risk[is_known]),
        "popularity": roc_auc_score(engagement > np.quantile(engagement, 0.8), popularity),
        "answers": mean_poisson_deviance(answers, np.maximum(expected, 1e-6)),
    }


def compute_metrics_by_period(predictions, start):
    periods = defaultdict(dict)
    for key, prediction in predictions.items():
        age = ReplayedForum.threads[key].question.at - start
        periods[(age // (WEEKS_PER_POINT * WEEK) + 1) * WEEKS_PER_POINT][key] = prediction
    return {week: compute_metrics(periods[week]) for week in sorted(periods)}


def plot_curves(curves, path):
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 3), METRIC_TITLES.items(), strict=True):
        for model, periods in curves.items():
            axes.plot(
                list(periods), [metrics[name] for metrics in periods.values()], "o-", label=model
            )
        axes.set(title=title, xlabel="Weeks since the first training")
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("history", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--weeks", type=int, default=52)
    parser.add_argument("--weeks-before", type=int, help="weeks of history before the replay")
    parser.add_argument("--threads", type=int, default=2, help="CPU threads")
    options = parser.parse_args()

    events = read_history(options.history)
    last = max(event.at for event in events if isinstance(event, Question))
    Clock.at = start = last - LABEL_DELAY - options.weeks * WEEK
    if options.weeks_before is not None:
        events = [event for event in events if event.at >= start - options.weeks_before * WEEK]
    ReplayedForum.load(events)
    clock = mock.patch("cqa_insights.models.base.datetime", Clock)
    with tempfile.TemporaryDirectory() as directory:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/replay.sqlite3"}
        settings.configure(
            INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "cqa_insights"],
            DATABASES={"default": database | {"OPTIONS": {"init_command": "PRAGMA synchronous=0"}}},
            SECRET_KEY="replay",
            CQA_INSIGHTS={
                "FORUM": "benchmarks.replayed_forum.ReplayedForum",
                "THREADS": options.threads,
            },
        )
        django.setup()
        with clock:
            call_command("migrate", verbosity=0)
            predictions, runs = replay_history(start, options.weeks)

    curves = {
        model: compute_metrics_by_period(values, start) for model, values in predictions.items()
    }
    report = {
        "overall": {model: compute_metrics(values) for model, values in predictions.items()},
        "promotions": {
            name: sum(run.verdicts[name].promoted for run in runs[1:] if run.verdicts)
            for name in runs[0].verdicts
        },
        "failed_runs": [run.error for run in runs if run.error],
    }
    options.out.with_suffix(".json").write_text(json.dumps(report | {"by_week": curves}, indent=1))
    plot_curves(curves, options.out.with_suffix(".png"))
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
