"""Invariants of `Bundle.predict`."""

from datetime import timedelta

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.history.events import Comment, Delete, Edit, Score, Vote
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.examples import compute_engagement
from cqa_insights.ml.features.threads import extract_features
from tests.ml.factories import answer, hour, question


def flatten_prediction(prediction):
    forecast, answers = prediction.forecast, sorted(prediction.answers, key=lambda a: a.id)
    return [
        *forecast.expected,
        *forecast.hazard,
        *forecast.shape,
        prediction.popularity,
        prediction.risk.value,
        prediction.risk.on_merit,
        *(x for a in answers for x in (a.merit, a.quality, a.influence, a.risk.value)),
    ]


def predict(bundle, events, at, embedding_cache):
    threads = group_threads(events)
    return bundle.predict(
        [(threads[-1], hour(at))], build_offline_sources(threads, embedding_cache)
    )[0]


@settings(max_examples=15)
@given(index=st.integers(0, 449), hours=st.sampled_from([0, 0.3, 2, 7, 30, 400]))
def test_prediction_ignores_later_events(
    bundle, events, threads, sources, embedding_cache, index, hours
):
    thread = threads[index]
    at = thread.question.at + timedelta(hours=hours)
    past = group_threads(event for event in events if event.at <= at)
    [truncated] = [t for t in past if t.question.id == thread.question.id]
    expected = bundle.predict([(truncated, at)], build_offline_sources(past, embedding_cache))
    assert expected == bundle.predict([(thread, at)], sources)


def test_prediction_is_independent_of_batch(bundle, threads, sources):
    queries = [(t, t.question.at + timedelta(hours=n)) for n, t in enumerate(threads[-60:])]
    batched = bundle.predict(queries, sources)
    for query, prediction in list(zip(queries, batched, strict=True))[::5]:
        [single] = bundle.predict([query], sources)
        assert flatten_prediction(single) == pytest.approx(
            flatten_prediction(prediction), rel=1e-4, abs=1e-5
        )


@st.composite
def arbitrary_threads(draw):
    text, when = st.text(st.characters(), max_size=60), st.floats(-5, 2000)
    markup = st.sampled_from(["html", "markdown", "text"])
    events = [
        question(
            title=draw(text),
            body=draw(text),
            format=draw(markup),
            topics=tuple(draw(st.lists(text, max_size=6))),
        )
    ]
    keys = ["q"]
    for n in range(draw(st.integers(0, 5))):
        keys.append(f"a{n}")
        events.append(answer(keys[-1], draw(when), body=draw(text), author=draw(text)))
    for key in draw(st.lists(st.sampled_from(keys), max_size=6)):
        common = {"at": hour(draw(when)), "post": key}
        score = Score(**common, value=draw(st.integers(-(10**12), 10**12)))
        kinds = [score, Comment(**common), Delete(**common), Edit(**common, body=draw(text))]
        events.append(draw(st.sampled_from(kinds)))
    return events


@settings(max_examples=40)
@given(events=arbitrary_threads(), at=st.floats(-1, 100_000))
def test_arbitrary_thread_gets_valid_prediction(bundle, embedding_cache, events, at):
    prediction = predict(bundle, events, at, embedding_cache)
    assert np.isfinite(flatten_prediction(prediction)).all()
    assert 0 <= prediction.risk.on_merit <= prediction.risk.value <= 1
    assert 0 <= prediction.popularity <= 1
    assert min(np.diff(prediction.forecast.expected)) >= 0
    assert min(np.diff(prediction.forecast.hazard)) >= 0
    if prediction.answers:
        assert sum(a.influence for a in prediction.answers) == pytest.approx(1)
    assert msgspec.json.decode(msgspec.json.encode(prediction), type=type(prediction)) == prediction


def test_idle_time_lowers_forecast(bundle, embedding_cache):
    fresh, stale = (predict(bundle, [question()], at, embedding_cache).forecast for at in (0, 200))
    assert stale.get_outlook(24).expected < fresh.get_outlook(24).expected / 3


def test_votes_raise_popularity(bundle, embedding_cache):
    votes = [Vote(at=hour(2 + n), post="q", value=1) for n in range(15)]
    unvoted, upvoted = (
        predict(bundle, [question(), *extra_events], 48, embedding_cache)
        for extra_events in ([], votes)
    )
    assert upvoted.popularity > 0.5 > unvoted.popularity


def test_votes_rank_answers_and_a_deleted_one_is_last(bundle, embedding_cache):
    events = [question(), answer("a", 1), answer("b", 2), answer("c", 3)]
    events += [Vote(at=hour(4), post=key, value=1) for key in "b" * 6 + "c" * 9]
    prediction = predict(bundle, [*events, Delete(at=hour(5), post="c")], 30, embedding_cache)
    assert [a.id for a in prediction.answers] == ["b", "a", "c"]


def test_good_late_answer_is_overlooked_until_top_voted(embedding_cache):
    starter = Bundle.load_starter(embedding_cache.encoder.name)
    thorough = "<p>Cut the leader back by a third in late winter, just above a bud.</p>" * 2
    thorough += "".join(
        f"<p>In year {n}, thin the crossing shoots (never over a quarter).</p>" for n in range(8)
    )
    events = [question(), answer("a", 1, body="no idea"), answer("b", 2, body="try it")]
    events += [Vote(at=hour(3), post="a", value=1), answer("late", 50, body=thorough)]

    def get_overlooked(extra_events):
        prediction = predict(starter, [*events, *extra_events], 60, embedding_cache)
        return [a.id for a in prediction.answers if a.overlooked]

    assert get_overlooked([]) == ["late"]
    assert get_overlooked([Vote(at=hour(55), post="late", value=1)] * 2) == []


def test_popularity_ignores_later_votes(threads, sources):
    popularity = msgspec.structs.replace(
        Bundle.load_starter(sources.encoder).popularity, engagement_cutoff=0
    )
    thread = max(threads, key=compute_engagement)
    features = extract_features(
        [thread, thread.as_of(thread.question.at)], sources, newest_text=False
    )
    complete, truncated = popularity.predict(features, np.full(2, thread.question.at.timestamp()))
    assert complete == pytest.approx(truncated, abs=1e-4)
