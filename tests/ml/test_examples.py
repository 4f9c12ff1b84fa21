"""The targets of training examples."""

import numpy as np
import pytest

from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.history.events import (
    Approve,
    Bookmark,
    Close,
    Delete,
    Edit,
    Reopen,
    Restore,
    Score,
    Vote,
)
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.examples import build_training_examples, compute_engagement
from tests.ml.factories import answer, hour, question

AT = {"at": hour(2), "post": "q"}
LATER = {"at": hour(3), "post": "q"}


def build_examples(events, embedding_cache, until=1000):
    threads = group_threads(events)
    return build_training_examples(
        threads, hour(until), build_offline_sources(threads, embedding_cache)
    ).examples


@pytest.mark.parametrize(
    ("later_events", "label"),
    [
        ([], 0),
        ([Close(**AT, reason="off-topic")], 1),
        ([Delete(**AT)], 1),
        ([Delete(**AT, by="system")], 1),
        ([Close(**AT), Delete(**LATER, by="author")], 1),
        ([Close(**AT, reason="solved")], 0),
        ([Close(**AT), Reopen(**LATER)], 0),
        ([Delete(**AT), Restore(**LATER)], 0),
        ([Delete(**AT, by="author")], np.nan),
        ([Delete(**AT, reason="merged")], np.nan),
        ([Delete(**AT, reason="unknown")], np.nan),
        ([Delete(at=hour(2000), post="q")], 0),
    ],
)
def test_removal_label(embedding_cache, later_events, label):
    [example] = build_examples([question(), *later_events], embedding_cache)
    np.testing.assert_equal(example.removed, label)


def test_erased_post_gives_no_example(embedding_cache):
    assert build_examples([question(title="", body=""), Delete(**AT)], embedding_cache) == []


def test_label_delay_applies_to_both_classes(embedding_cache):
    events = [question(), Close(at=hour(20), post="q")]
    events += [question("kept", 995), question("gone", 995.5), Close(at=hour(999), post="gone")]
    np.testing.assert_equal(
        [e.removed for e in build_examples(events, embedding_cache)], [1, np.nan, np.nan]
    )


@pytest.mark.parametrize("decision", [Delete(**LATER), Approve(**LATER)])
def test_label_uses_revision_at_decision_time(embedding_cache, decision):
    edits = [Edit(**AT, body="read"), Edit(at=hour(4), post="q", body="later")]
    [example] = build_examples([question(body="first"), decision, *edits], embedding_cache)
    assert (example.features.question.body, example.labeled_features.question.body) == (
        "first",
        "read",
    )


def test_engagement_is_thirty_day_score_or_first_total():
    votes = [Vote(at=hour(h), post="q", value=1) for h in (1, 700, 800)]
    assert compute_engagement(group_threads([question(), *votes])[0]) == 2
    assert (
        compute_engagement(group_threads([question(), Score(at=hour(900), post="q", value=7)])[0])
        == 7
    )


def test_late_total_does_not_override_dated_votes():
    events = [
        question(),
        Vote(**AT, value=1),
        Bookmark(**AT),
        Score(at=hour(900), post="q", value=9),
    ]
    assert compute_engagement(group_threads(events)[0]) == 2


def test_retention_cutoff_applies_to_both_classes(embedding_cache):
    pruned = question("pruned", 5, author="ada", title="", body="")
    events = [question(), pruned, Delete(at=hour(6), post="pruned"), question("new", 9)]
    np.testing.assert_equal(
        [e.removed for e in build_examples(events, embedding_cache)], [np.nan, 0]
    )


def test_pruned_first_revision_is_excluded(embedding_cache):
    events = [
        question("edited", title="", body=""),
        Edit(at=hour(2), post="edited", title="A later title", body="A later body"),
        question(at=1),
        answer("pruned", at=2, body=""),
        Edit(at=hour(3), post="pruned", body="A later answer"),
        answer("intact", at=3),
    ]
    [example] = build_examples(events, embedding_cache)
    assert example.features.question.id == "q"
    np.testing.assert_equal(example.final_scores, [np.nan, 0])
