"""Training, promotion and the stored bundle, on the simulated forum."""

from datetime import timedelta

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from cqa_insights.evaluation.backtest import train_before
from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.history.events import Vote
from cqa_insights.history.threads import group_threads
from cqa_insights.ml import training
from cqa_insights.ml.bundle import Bundle, BundleError
from cqa_insights.ml.pretrained.names import ENGLISH, MULTILINGUAL
from cqa_insights.ml.training import train
from tests.ml.factories import answer, hour, question
from tests.ml.toy import invert_ranker


def test_training_promotes_improved_heads(bundle):
    assert {name: v.cause for name, v in bundle.card.verdicts.items()} == {
        "forecast": "better",
        "ranker": "not_better",  # the starter ranks these answers about as well
        "removal": "better",
        "popularity": "better",
    }


@pytest.fixture(scope="module")
def queries(threads, cutoff):
    """Return the threads of the test period, each at its time of posting."""
    end = cutoff + timedelta(days=27)
    return [(t, t.question.at) for t in threads if cutoff < t.question.at < end]


@pytest.fixture(scope="module")
def counts(queries):
    return np.array([len(t.as_of(at + timedelta(days=1)).answers) for t, at in queries])


@pytest.fixture(scope="module")
def predictions(bundle, queries, sources):
    return bundle.predict(queries, sources)


def test_trained_bundle_outperforms_starter_on_test_period(predictions, queries, counts, sources):
    def compute_poisson_loss(predictions):
        expected = np.array([p.forecast.get_outlook(24).expected for p in predictions])
        return np.mean(expected - counts * np.log(expected))

    is_removed = [bool(t.states[t.question.id].removal) for t, _ in queries]
    assert roc_auc_score(is_removed, [p.risk.value for p in predictions]) > 0.8
    starter_predictions = Bundle.load_starter(sources.encoder).predict(queries, sources)
    assert compute_poisson_loss(predictions) < compute_poisson_loss(starter_predictions)


def test_interval_coverage_is_within_both_bounds(predictions, counts):
    outlooks = [prediction.forecast.get_outlook(24) for prediction in predictions]
    low, high = np.array([(outlook.low, outlook.high) for outlook in outlooks]).T
    assert 0.75 <= np.mean((low <= counts) & (counts <= high)) <= 0.97
    # Counts are discrete, so coverage exceeds 80%. Under 90% lie strictly below a 90% quantile.
    assert np.mean(counts < high) <= 0.93


@pytest.mark.training
def test_training_ignores_events_after_cutoff(bundle, events, cutoff, embedding_cache):
    past = group_threads(event for event in events if event.at < cutoff)
    retrained = train_before(past, cutoff, build_offline_sources(past, embedding_cache))
    assert retrained.to_bytes() == bundle.to_bytes()


def test_serialization_preserves_predictions(bundle, threads, events, sources):
    queries = [(thread, events[-1].at) for thread in threads[-40:]]
    loaded = Bundle.from_bytes(bundle.to_bytes())
    assert loaded.card == bundle.card
    assert loaded.predict(queries, sources) == bundle.predict(queries, sources)


@pytest.mark.training
def test_heads_are_promoted_independently(bundle, threads, cutoff, sources, monkeypatch):
    starter = Bundle.load_starter(sources.encoder)
    # Its card says that it saw no question, so it is compared on those that it was fitted on.
    live = replace(bundle, card=starter.card).with_model("ranker", invert_ranker(starter.ranker))
    monkeypatch.setattr(training, "HEADS", training.HEADS[1:3])
    result = train(threads, cutoff, sources, live)
    assert {name: verdict.cause for name, verdict in result.card.verdicts.items()} == {
        "ranker": "better",
        "removal": "not_better",
    }
    assert [name for name in live.models if result.models[name] is not live.models[name]] == [
        "ranker"
    ]


@pytest.mark.parametrize(
    "history",
    [
        [],
        [question()],
        [question(f"q{n}", title="", body="") for n in range(150)],
        [question(f"q{n}", at=n) for n in range(200)],
    ],
    ids=["empty", "one question", "no text, one instant", "never answered"],
)
def test_insufficient_data_keeps_starter(history, embedding_cache):
    threads = group_threads(history)
    result = train_before(threads, hour(1000), build_offline_sources(threads, embedding_cache))
    assert {verdict.cause for verdict in result.card.verdicts.values()} == {"too_few_outcomes"}
    assert all(verdict.missing for verdict in result.card.verdicts.values())
    assert result.removal is Bundle.load_starter(embedding_cache.encoder.name).removal


@pytest.mark.training
def test_constant_history_gives_finite_predictions(embedding_cache):
    events = []
    for n in range(130):
        events.append(question(f"q{n}", at=24 * n, title="", body=""))
        events += [answer(f"a{n}-{k}", 24 * n + 1, f"q{n}", body="") for k in range(2)]
        events.append(Vote(at=hour(24 * n + 2), post=f"a{n}-0", value=1))
    threads = group_threads(events)
    sources = build_offline_sources(threads, embedding_cache)
    model = train_before(threads, hour(24 * 140), sources)
    new, answered = model.predict([(threads[-1], hour(24 * 129 + h)) for h in (0, 1)], sources)
    assert new.forecast.get_outlook(24).expected == pytest.approx(2, abs=0.4)
    assert b"null" not in msgspec.json.encode([new, answered])  # which is how NaN is written


def test_encoder_change_discards_live_models(bundle, threads, cutoff, sources):
    old = replace(bundle, card=replace(bundle.card, encoder="another"))
    with pytest.raises(BundleError, match="reads vectors of another"):
        old.predict([(threads[0], cutoff)], sources)
    result = train(threads[:5], cutoff, sources, old)
    assert result.card.encoder == sources.encoder
    assert {verdict.cause for verdict in result.card.verdicts.values()} == {"new_encoder"}
    assert result.removal is Bundle.load_starter(sources.encoder).removal


@pytest.mark.parametrize(
    "corrupt_blob", [lambda b: b"", lambda b: b[:-1], lambda b: b"\xff" * 8 + b[8:]]
)
def test_corrupt_bundle_is_rejected(bundle, corrupt_blob):
    with pytest.raises(BundleError, match="corrupt"):
        Bundle.from_bytes(corrupt_blob(bundle.to_bytes()))


def test_checksum_detects_flipped_bit(bundle):
    blob = bytearray(bundle.to_bytes())
    blob[-1000] ^= 1
    with pytest.raises(BundleError, match="corrupt"):
        Bundle.from_bytes(bytes(blob))


def test_other_feature_version_is_rejected(bundle):
    blob = replace(bundle, card=replace(bundle.card, feature_version=0)).to_bytes()
    with pytest.raises(BundleError, match="features of version 0"):
        Bundle.from_bytes(blob)


def test_bundle_contains_no_post_text(bundle, threads):
    blob = bundle.to_bytes().lower()
    assert not [
        t.question.title
        for t in threads
        if t.question.title.lower().encode()[:14] in blob and len(t.question.title) > 14
    ]


@pytest.mark.parametrize("encoder", [ENGLISH, MULTILINGUAL])
def test_each_default_encoder_has_a_small_credited_starter(encoder):
    starter = Bundle.load_starter(encoder)
    assert starter.card.encoder == encoder
    assert "CC BY-SA" in starter.card.credit
    assert len(starter.to_bytes()) <= 10_000_000
