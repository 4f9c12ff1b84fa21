import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.stack import Stack

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TQDM_DISABLE", "1")

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """Return the directory of a real but very small encoder."""
    from tests.ml.tiny_encoder import build_tiny_encoder

    return build_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def configure(settings):
    """Return a function that overrides keys of `CQA_INSIGHTS` for one test."""

    def override_config(**keys):
        settings.CQA_INSIGHTS = {**settings.CQA_INSIGHTS, **keys}

    return override_config


@pytest.fixture
def work(db, configure, tiny_encoder):
    """Return a function that runs the sweep and the pipeline in process, with the tiny encoder.

    A test's transaction never commits, so the function first runs the `on_commit` callbacks.
    """
    from cqa_insights.models import LedgerThread
    from cqa_insights.workers import scheduler, sweep
    from tests.helpers import run_commit_hooks

    configure(ENCODER=tiny_encoder)

    def run_workers(sweeping=True, strict=True):
        run_commit_hooks()
        if sweeping:
            sweep.run_sweep()
        while scheduler.run_until_idle(scheduler.process_next_batch):
            run_commit_hooks()
        if strict:
            assert not list(LedgerThread.objects.exclude(error="").values_list("key", "error"))

    return run_workers


@pytest.fixture
def stack(transactional_db, configure, settings, tiny_encoder, tmp_path):
    """Yield a `Stack` on this test's database. Its workers process what the test saves."""
    configure(ENCODER=tiny_encoder)
    settings.CELERY_BROKER_URL = f"sqla+sqlite:///{tmp_path}/broker.sqlite3"
    stack = Stack(tmp_path)
    yield stack
    stack.stop()
