"""One deployment serves all these tests, so each starts from the state that the others left."""

import pytest
from django.conf import settings
from django.db import connections
from django.test import override_settings

from cqa_insights import capture
from example_site.forum.loading import load_forum
from example_site.simulation import simulate
from tests.faults.deployment import Deployment
from tests.servers import PostgreSQL, Redis
from tests.stack import Stack


@pytest.fixture(scope="session")
def shared_deployment(django_db_blocker, tiny_encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("faults")
    (directory / "encoder").symlink_to(tiny_encoder)
    insights = {
        "FORUM": "tests.faults.adapter.FaultyForum",
        "ENCODER": str(directory / "encoder"),
        "LEASE_SECONDS": 4,
        "BACKFILL_WORKERS": 2,
    }
    stack = Stack(directory)
    stack.environment = {
        "CQA_TEST_ADAPTER_SWITCH": str(directory / "broken"),
        "HF_HUB_OFFLINE": "1",
    }
    with (
        PostgreSQL() as postgres,
        Redis() as redis,
        django_db_blocker.unblock(),
        override_settings(CQA_INSIGHTS=insights, CELERY_BROKER_URL=redis.url),
    ):
        del connections["default"]
        settings.DATABASES["default"].update(postgres.settings, OPTIONS={})
        try:
            assert stack.start_command("migrate").wait() == 0, stack.read_logs()
            with capture.paused():
                load_forum(simulate(questions=250, days=200))
            with connections["default"].cursor() as cursor:  # the load gave posts their ids
                for table in ("forum_question", "forum_answer"):
                    cursor.execute(f"SELECT setval('{table}_id_seq', 100000)")
            deployment = Deployment(stack, postgres, redis)
            yield deployment
            deployment.close()
        finally:
            stack.stop()
            connections.close_all()


@pytest.fixture
def deployment(shared_deployment):
    """Run the test under steady traffic. The test must end its fault before it returns."""
    deployment = shared_deployment
    deployment.traffic.start()
    try:
        deployment.wait_for_requests(5)
        yield deployment
        deployment.assert_converges()
    finally:
        deployment.supervised, deployment.periodic_task = False, "sweep"
        deployment.traffic.stop()
