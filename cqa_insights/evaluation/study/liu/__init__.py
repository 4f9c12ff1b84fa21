"""Replicate Liu, Zhang, Cao and Zhang (2014): factors that predict a question's popularity."""

from contextlib import suppress

import numpy as np

from cqa_insights.evaluation.report import Result, Section, run_analysis
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.evaluation.study.liu import boosting
from cqa_insights.evaluation.study.liu.correlation import correlate_factors
from cqa_insights.evaluation.study.liu.factors import Factors
from cqa_insights.history.facts import DAY
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.examples import build_training_examples, compute_engagement
from cqa_insights.ml.heads.popularity import PopularityModel
from cqa_insights.ml.heads.report import InsufficientDataError


def build_sections(split: TemporalSplit, *, progress: bool = False) -> list[Section]:
    threads = [*split.train_threads, *split.test_threads]
    factors = Factors.from_threads(threads, split.end)
    all_examples = build_training_examples(threads, split.end, split.sources).examples
    labels, train_labels, test_labels = (
        np.array([example.popular for example in examples])
        for examples in (all_examples, split.train_examples, split.test_examples)
    )
    experiment = boosting.Experiment(factors, labels, train_labels, test_labels)
    engagement = np.array([compute_engagement(thread) for thread in threads])
    return [
        run_analysis("Liu: the factors", correlate_factors, factors, engagement, labels),
        run_analysis("Liu: the seven systems", boosting.compare_groups, experiment),
        run_analysis("Liu: leaving one factor out", boosting.ablate_factors, experiment),
        run_analysis("Liu: the learning curve", boosting.plot_learning_curve, experiment),
        run_analysis("Liu: predicting in time", _compare_with_served_model, experiment, split),
    ]


def _compare_with_served_model(experiment: boosting.Experiment, split: TemporalSplit) -> Result:
    metrics = {name: experiment.backtest(columns) for name, columns in boosting.GROUP_SETS.items()}
    model = Bundle.load_starter(split.sources.encoder).popularity
    with suppress(InsufficientDataError):
        model, _ = PopularityModel.fit(split.train_examples, model)
    test = [example for example in split.test_examples if not np.isnan(example.popular)]
    labels, threads = np.array([e.popular for e in test]), [e.features for e in test]
    asked_at = np.array([thread.times[0] for thread in threads])
    for name, age in (("Ours at posting", 0), ("Ours after a day", DAY)):
        metrics[name] = boosting.compute_metrics(labels, model.predict(threads, asked_at + age))
    summary = (
        f"At posting, AUC is {metrics['CF+UF'].auc:.3f} for the paper's factors and "
        f"{metrics['Ours at posting'].auc:.3f} for ours. After a day it is "
        f"{metrics['CF+SF+UF'].auc:.3f} and {metrics['Ours after a day'].auc:.3f}."
    )
    method = (
        f"The same systems, trained before the split and tested on {len(test):,} later "
        "questions, with CF and UF as of posting and SF after a day. After a day, ours also reads "
        "the votes so far, which the paper's factors leave out."
    )
    return Result(summary, method, [boosting.build_table("In time", metrics)])
