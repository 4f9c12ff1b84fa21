"""Evaluate the starter on unseen sites, by leave-one-site-out cross-validation.

python -m benchmarks.day_one [--multilingual] [SITE ...]

Each site's fold also holds out a contiguous slice of the spam file. Newcomers post it on that site
as answers, as untitled questions, and as questions with the titles of real ones.
"""

import re
import sys
from datetime import timedelta

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from benchmarks.cases import SHARED, print_header, print_row
from cqa_insights.evaluation.backtest import predict_in_batches
from cqa_insights.evaluation.backtest_report.ranking import score_ranking
from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.evaluation.pretraining import build_starter, read_site_examples, read_spam
from cqa_insights.history.reading import read_history
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.history.threads import Thread, group_threads
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.pretrained.names import ENGLISH, MULTILINGUAL
from cqa_insights.ml.sources import FeatureSources

RANKING_DELAYS = (timedelta(minutes=1), timedelta(days=1))  # after the third answer
FRENCH_WORDS = re.compile(r"\b(?:le|la|les|des|une|est|que|pour|pas|et|je|de)\b")
ENGLISH_WORDS = re.compile(r"\b(?:the|is|of|and|to|that|for|not|i|it)\b")
HEADER = ("Site", "Removal AUC", "Kept flagged", "of newcomers", "Kept answers flagged")
HEADER += ("Deviance", "pooled", "Pairs", "by votes", "Spam answers", "untitled", "titled")


def is_french(thread: Thread) -> bool:
    text = get_plain_text(thread.question).full.lower()
    return len(FRENCH_WORDS.findall(text)) > len(ENGLISH_WORDS.findall(text)) + 2


def evaluate_ranking(bundle: Bundle, threads: list[Thread], sources: FeatureSources) -> list[float]:
    """Return the pair accuracy of `bundle`, and of sorting by votes so far and then by age."""
    threads = [thread for thread in threads if len(thread.answers) > 2]
    inputs = [(t, t.answers[2].at + delay) for t in threads for delay in RANKING_DELAYS]
    predictions, accuracies = predict_in_batches(bundle, inputs, sources), []
    for (thread, at), prediction in zip(inputs, predictions, strict=True):
        past = thread.as_of(at)
        by_votes = sorted(past.answers, key=lambda answer: -past.states[answer.id].score)
        orders = [[thread.states[a.id].score for a in o] for o in (prediction.answers, by_votes)]
        if len(set(orders[0])) > 1:
            accuracies.append([score_ranking(np.array(order))[0] for order in orders])
    return np.mean(accuracies, 0).tolist() if accuracies else [np.nan, np.nan]


def evaluate_spam_recall(
    bundle: Bundle, spam: list[PlainText], threads: list[Thread], sources: FeatureSources
) -> list[float]:
    """Return the recall of `spam` as answers, as untitled questions and as titled questions."""
    risks = [bundle.removal.spam_detector.predict(spam)]
    indices = np.linspace(0, len(threads) - 1, len(spam), dtype=int)
    titled = [
        replace(threads[i].question, id="spam", author="", body=text.body, format="text")
        for i, text in zip(indices, spam, strict=True)
    ]
    for posts in ([replace(post, title="") for post in titled], titled):
        predictions = bundle.predict([(Thread((post,)), post.at) for post in posts], sources)
        risks.append(np.array([prediction.risk.on_merit for prediction in predictions]))
    return [float(np.mean(values >= bundle.card.threshold)) for values in risks]


def main(encoder: str, site_names: list[str]) -> None:
    cache, dumps = open_vector_cache(encoder), sorted(SHARED.glob("dumps/*.7z"))
    sites = {dump.stem: read_site_examples(dump, cache) for dump in dumps}
    spam = read_spam(SHARED / "dumps" / "spam.jsonl.gz")
    print_header(*HEADER)
    rows = []
    for dump, fold in zip(dumps, np.array_split(np.arange(len(spam)), len(dumps)), strict=True):
        if site_names and dump.stem not in site_names:
            continue
        train_sites = {name: site for name, site in sites.items() if name != dump.stem}
        bundle = build_starter(train_sites, [*spam[: fold[0]], *spam[fold[-1] + 1 :]], encoder)
        threads, examples = group_threads(read_history(dump)), sites[dump.stem].examples
        sources = build_offline_sources(threads, cache)
        predictions = predict_in_batches(bundle, [(t, t.question.at) for t in threads], sources)

        removed = np.array([example.removed for example in examples])
        is_labeled, is_kept = ~np.isnan(removed), removed == 0
        risk = np.array([p.risk.value for p in predictions])
        flagged = np.array([p.risk.on_merit for p in predictions]) >= bundle.card.threshold
        is_newcomer = np.array([p.risk.newcomer for p in predictions])
        labels = (label for example in examples for label in example.answer_labels)
        kept_answers = [get_plain_text(post) for post, is_removed in labels if not is_removed]
        counts = [example.first_day_answer_count for example in examples]
        expected = [p.forecast.get_outlook(24).expected for p in predictions]
        pooled = np.mean(
            [e.first_day_answer_count for s in train_sites.values() for e in s.examples]
        )
        row = [
            roc_auc_score(removed[is_labeled], risk[is_labeled]),
            flagged[is_kept].mean(),
            flagged[is_kept & is_newcomer].mean(),
            np.mean(bundle.removal.spam_detector.predict(kept_answers) >= bundle.card.threshold),
            mean_poisson_deviance(counts, expected),
            mean_poisson_deviance(counts, np.full(len(counts), pooled)),
            *evaluate_ranking(bundle, threads, sources),
            *evaluate_spam_recall(bundle, [spam[i] for i in fold], threads, sources),
        ]
        rows.append(row)
        print_row(dump.stem, *(f"{value:.3f}" for value in row))
        if len(french := flagged[is_kept & list(map(is_french, threads))]) >= 20:
            print_row(f"{dump.stem}, its {len(french)} kept in French", "", f"{french.mean():.3f}")
    print_row("Mean", *(f"{value:.3f}" for value in np.mean(rows, 0)))


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--multilingual"]
    main(MULTILINGUAL if "--multilingual" in sys.argv else ENGLISH, names)
