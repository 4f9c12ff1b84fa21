from datetime import timedelta

import pytest

from cqa_insights.evaluation.backtest import train_before
from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.history.threads import group_threads
from example_site.simulation import simulate


@pytest.fixture(scope="session")
def embedding_cache(tiny_encoder, tmp_path_factory):
    return open_vector_cache(tiny_encoder, tmp_path_factory.mktemp("embeddings"))


@pytest.fixture(scope="session")
def events():
    return simulate(questions=450, days=120)


@pytest.fixture(scope="session")
def threads(events):
    return group_threads(events)


@pytest.fixture(scope="session")
def sources(threads, embedding_cache):
    return build_offline_sources(threads, embedding_cache)


@pytest.fixture(scope="session")
def cutoff(events):
    return events[-1].at - timedelta(days=30)


@pytest.fixture(scope="session")
def bundle(threads, cutoff, sources):
    return train_before(threads, cutoff, sources)
