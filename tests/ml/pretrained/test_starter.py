"""The shipped weights on the default encoder's embeddings. The encoder is downloaded once."""

import numpy as np
import pytest

from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.history.threads import Thread
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.estimators.text_scores import disable_embeddings
from cqa_insights.ml.pretrained.names import ENGLISH
from tests.ml.factories import answer, hour, question

SPECIFIC = question(
    title="Why does my sourdough collapse after I score it?",
    body="I use 75% hydration and proof for 14 hours in the fridge. The loaf holds its shape until "
    "I cut it, then it spreads. A shorter proof did not help. Is the gluten too weak?",
)
VAGUE = question(
    title="which is the best laptop", body="plz suggest me best laptop to buy, need it urgent"
)
ANSWERS = (
    answer("useless", 1, body="I have the same problem, did you find anything?"),
    answer(
        "useful",
        1.1,
        body="The dough is underdeveloped. At 75% hydration it needs four sets of folds during the "
        "bulk rise, because the gluten must hold the gas once the skin is cut. Use a flour with at "
        "least 12% protein, and shape it tightly.",
    ),
)
THREADS = [Thread((SPECIFIC,)), Thread((VAGUE,)), Thread((SPECIFIC, *ANSWERS))]
# Each thread's risk, popularity and expected answers, then the last one's merits. Record these
# again whenever the starter is rebuilt.
REFERENCE_OUTPUTS = [0.041, 0.171, 0.82, 0.304, 0.106, 1.199, 0.041, 0.35, 0.56, 0.446, -0.414]


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    embedding_cache = open_vector_cache(ENGLISH, tmp_path_factory.mktemp("embeddings"))
    queries = [(thread, hour(2)) for thread in THREADS]
    return lambda bundle: bundle.predict(queries, build_offline_sources([], embedding_cache))


def flatten_outputs(predictions):
    rows = [(p.risk.value, p.popularity, p.forecast.get_outlook(24).expected) for p in predictions]
    return [*np.ravel(rows).tolist(), *(a.merit for a in predictions[-1].answers)]


def test_starter_separates_good_and_bad_posts(predict):
    specific, vague, answered = predict(Bundle.load_starter(ENGLISH))
    assert vague.risk.value > 2 * specific.risk.value
    assert specific.popularity > vague.popularity
    assert [a.id for a in answered.answers] == ["useful", "useless"]


def test_starter_reproduces_reference_outputs(predict):
    outputs = flatten_outputs(predict(Bundle.load_starter(ENGLISH)))
    assert outputs == pytest.approx(REFERENCE_OUTPUTS, rel=0.02, abs=0.002)


@pytest.mark.parametrize("name", ["forecast", "ranker", "removal", "popularity"])
def test_reference_outputs_depend_on_vector_weights_of_each_head(predict, name):
    starter = Bundle.load_starter(ENGLISH)
    outputs = flatten_outputs(
        predict(starter.with_model(name, disable_embeddings(starter.models[name])))
    )
    assert outputs != pytest.approx(REFERENCE_OUTPUTS, rel=0.02, abs=0.002)
