"""The promotion protocol and the `Head` extension point, with a head that is quick to fit."""

from datetime import timedelta

import msgspec
import numpy as np
import pytest

from cqa_insights.ml import promotion
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.examples import build_training_examples
from cqa_insights.ml.heads.registry import HEADS
from cqa_insights.ml.heads.report import InsufficientDataError
from cqa_insights.ml.predictions import HeadCard, ModelCard
from cqa_insights.ml.promotion import MARGIN, compare_losses, compare_with_live
from tests.ml.toy import MeanModel, TitleLengthHead, invert_ranker


@pytest.fixture(scope="module")
def examples(threads, cutoff, sources):
    return build_training_examples(threads, cutoff, sources).examples


@pytest.fixture
def starter(sources):
    return Bundle.load_starter(sources.encoder)


def make_live(starter, trained_until):
    """Return a bundle whose toy model has a large error."""
    groups = {"title_length": HeadCard(trained_until=trained_until)}
    card = msgspec.structs.replace(starter.card, heads=groups)
    return Bundle(card, {**starter.models, "title_length": MeanModel(1000)})


def get_time(example):
    return example.features.question.at


def test_neither_model_has_seen_test_set(examples, starter):
    head, trained_until = TitleLengthHead(), get_time(examples[-61])
    verdict = compare_with_live(head, examples, make_live(starter, trained_until), starter)
    assert (verdict.cause, verdict.outcomes, verdict.metric) == ("better", 30, "absolute error")
    assert head.fitted_times == [[get_time(example) for example in examples[:-30]]]
    assert head.evaluated_times == [[get_time(example) for example in examples[-30:]]] * 2


def test_only_outcomes_after_rollback_count(examples, starter):
    head, live = TitleLengthHead(), make_live(starter, None)
    with pytest.raises(InsufficientDataError) as error:
        compare_with_live(head, examples, live, starter, get_time(examples[-6]))
    assert (error.value.missing, head.fitted_times) == ({"questions": 15}, [])
    verdict = compare_with_live(head, examples, live, starter, get_time(examples[-26]))
    assert (verdict.promoted, verdict.outcomes) == (True, 25)


def test_missing_count_is_what_comparison_needs(examples, starter):
    head, live = TitleLengthHead(), make_live(starter, None)
    with pytest.raises(InsufficientDataError) as error:
        compare_with_live(head, examples[:50], live, starter)
    needed_count = 50 + error.value.missing["questions"]
    with pytest.raises(InsufficientDataError):
        compare_with_live(head, examples[: needed_count - 1], live, starter)
    assert compare_with_live(head, examples[:needed_count], live, starter).promoted


def test_subsample_suffices_to_beat_starter(examples, starter, monkeypatch):
    monkeypatch.setattr(promotion, "SUBSAMPLE_SIZE", 50)
    head = TitleLengthHead()
    assert compare_with_live(head, examples, make_live(starter, None), starter).promoted
    assert [len(times) for times in head.fitted_times] == [50]


@pytest.mark.parametrize(("gain", "low", "high"), [(0, 0.02, 0.08), (0.3, 0.95, 1)])
def test_margin_rejects_noise_and_accepts_clear_gain(gain, low, high):
    draws = np.random.default_rng(0).normal(size=(500, 200))
    verdicts = [compare_losses("loss", losses - gain, 0 * losses, MARGIN) for losses in draws]
    assert low <= np.mean([verdict.promoted for verdict in verdicts]) <= high


def test_ranker_is_evaluated_on_order_of_answers(examples, starter):
    [head] = [head for head in HEADS if head.name == "ranker"]
    selected = head.select_examples(examples)[-60:]
    inverted = starter.with_model("ranker", invert_ranker(starter.ranker))
    errors = head.evaluate(selected, starter)
    assert errors.mean() < 0.45
    np.testing.assert_allclose(head.evaluate(selected, inverted), 1 - errors)


def test_card_with_answers_group_is_split(cutoff):
    figures = {"count.blend": 0.5, "ranking.blend": 0.2}
    stored = {
        "encoder": "e",
        "feature_version": 3,
        "threshold": 0.3,
        "waiting_hours": 5,
        "groups": {"answers": {"trained_until": cutoff - timedelta(1), "figures": figures}},
        "verdicts": {"answers": {"promoted": True, "cause": "better", "outcomes": 40}},
    }
    card = msgspec.convert(stored, ModelCard)
    assert card.heads == {
        "forecast": HeadCard(trained_until=cutoff - timedelta(1), metrics={"count.blend": 0.5}),
        "ranker": HeadCard(trained_until=cutoff - timedelta(1), metrics={"ranking.blend": 0.2}),
    }
    assert card.verdicts["forecast"].outcomes == 40
