"""Adjusts risks for the text that a plain prediction misses: additions and erased posts."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from cqa_insights.history.events import Edit, Post, Question, get_post_id
from cqa_insights.history.threads import Thread
from cqa_insights.inference.serving import LiveModel
from cqa_insights.ml.detectors.additions import detect_spam_in_additions
from cqa_insights.ml.predictions import Prediction, Reason, Risk
from cqa_insights.models import LedgerPost
from cqa_insights.sync.snapshots import ForumSnapshot


class ScoredThread(NamedTuple):
    thread: Thread  # includes the text of erased posts, which must not be stored
    prediction: Prediction
    additions: Mapping[str, Reason] = {}  # by post key, the spam that an edit added


def screen_threads(
    threads: Mapping[str, Thread], predictions: Sequence[Prediction], model: LiveModel, at: datetime
) -> list[ScoredThread]:
    """Pair `threads` with their `predictions`, adjusted for added text and for erased posts.

    The ledger has no text for an erased post that the forum keeps. That text is read from the
    forum and stays in memory: only the risk computed from it is stored.
    """
    restored = _restore_erased_text(threads)
    inputs = [(thread, at) for thread in restored.values()]
    restored_predictions = dict(zip(restored, model.predict(inputs), strict=True))
    results = []
    for (key, thread), prediction in zip(threads.items(), predictions, strict=True):
        source = restored_predictions.get(key, prediction)
        risks = {key: source.risk} | {answer.id: answer.risk for answer in source.answers}
        additions = detect_spam_in_additions(model.bundle.removal.spam_detector, thread)
        for post_key, addition in additions.items():
            risks[post_key] = _raise_risk(risks[post_key], addition.weight)
        answers = tuple(replace(answer, risk=risks[answer.id]) for answer in prediction.answers)
        adjusted = replace(prediction, risk=risks[key], answers=answers)
        results.append(ScoredThread(restored.get(key, thread), adjusted, additions))
    return results


def _raise_risk(risk: Risk, minimum: float) -> Risk:
    return Risk(max(risk.value, minimum), max(risk.on_merit, minimum), risk.newcomer)


def _restore_erased_text(threads: Mapping[str, Thread]) -> dict[str, Thread]:
    """Return the threads that have erased posts in the forum, with those posts' current text."""
    rows = LedgerPost.objects.filter(thread__in=threads, erased=True)
    erased = dict(rows.values_list("key", "thread"))
    restored = {}
    for key, events in ForumSnapshot(set(erased.values())).events.items() if erased else ():
        if posts := {e.id: e for e in events if isinstance(e, Post) and erased.get(e.id) == key}:
            restored[key] = _replace_text(threads[key], posts)
    return restored


def _replace_text(thread: Thread, posts: Mapping[str, Post]) -> Thread:
    """Return `thread` with the text of each of `posts` in that post's last revision."""
    events = list(thread.events)
    last_revisions = {get_post_id(e): i for i, e in enumerate(events) if isinstance(e, Post | Edit)}
    for key in posts.keys() & last_revisions.keys():
        post, index = posts[key], last_revisions[key]
        title = {"title": post.title} if isinstance(post, Question) else {}
        events[index] = replace(events[index], body=post.body, format=post.format, **title)
    return Thread(tuple(events))
