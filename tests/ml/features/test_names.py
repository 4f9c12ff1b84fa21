"""The names of feature columns match the matrices that they describe."""

import numpy as np
import pytest

from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.history.events import Accept, Comment, Score
from cqa_insights.history.threads import Thread
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.features import activity
from cqa_insights.ml.features.records import AUTHOR_FEATURES, CONTEXT_FEATURES
from cqa_insights.ml.features.style import STYLE_FEATURES
from cqa_insights.ml.features.threads import QUESTION_FEATURES, extract_features
from cqa_insights.ml.pretrained.names import ENGLISH
from tests.ml.factories import answer, hour, question


@pytest.fixture(scope="module")
def features(embedding_cache):
    events = (
        question(author="ada", topics=("fruit", "trees")),
        answer(author="ada", followers=9),
        Score(at=hour(2), post="a", value=4),
        Accept(at=hour(2), post="a"),
        Comment(at=hour(2), post="q"),
    )
    threads = [Thread(events)]
    return extract_features(threads, build_offline_sources(threads, embedding_cache))[0]


def name_columns(names, row):
    """Return `row` by column name, checking that `names` are unique and as many as its values."""
    assert len(set(names)) == len(names)
    return dict(zip(names, row, strict=True))


def test_question_columns(features):
    assert name_columns(STYLE_FEATURES, features.styles[0])["link_count"] == 0
    assert name_columns(AUTHOR_FEATURES, features.authors[0])["question_score"] == 3
    context = name_columns(CONTEXT_FEATURES, features.context)
    assert context["forum_removal_rate"] == pytest.approx(0.1)
    assert name_columns(QUESTION_FEATURES, features.question_features)["topic_count"] == 2


def test_activity_columns(features):
    [row] = activity.build_activity_features(features, np.array([hour(3).timestamp()]))
    columns = name_columns(activity.ACTIVITY_FEATURES, row)
    assert columns["question_comments"] == pytest.approx(np.log1p(1))
    assert columns["answer_total_score"] == pytest.approx(np.log1p(4))
    assert columns["last_answer_is_by_asker"] == 1


def test_mark_columns(features):
    columns = name_columns(activity.MARK_FEATURES, activity.build_mark_features(features)[1])
    assert columns["followers"] == pytest.approx(np.log1p(9))


def test_answer_columns(features):
    [row] = activity.build_answer_features(features, hour(3).timestamp(), np.ones(2))
    columns = name_columns(activity.ANSWER_FEATURES, row)
    assert (columns["is_accepted"], columns["is_by_asker"]) == (1, 1)
    assert columns["score"] == pytest.approx(np.log1p(4))


def test_models_name_every_input_column():
    starter = Bundle.load_starter(ENGLISH)
    for model in (starter.forecaster, starter.ranker, starter.removal.classifier):
        name_columns(model.feature_names_in_, model.scaler.mean)
    popularity = starter.popularity
    name_columns(popularity.feature_names_in_, popularity.activity_model.linear.scaler.mean)
