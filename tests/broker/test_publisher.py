import socket
import time

import pytest

from cqa_insights.broker import publisher
from tests.stack import find_free_port, wait_until


@pytest.fixture(autouse=True)
def _reset_publisher():
    publisher._get_publisher.cache_clear()
    yield
    publisher._get_publisher.cache_clear()


def test_nothing_is_published_without_a_broker_or_in_eager_mode(settings):
    assert not publisher.publish_task("cqa_insights.refresh")
    settings.CELERY_BROKER_URL, settings.CELERY_TASK_ALWAYS_EAGER = "memory://", True
    assert not publisher.publish_task("cqa_insights.refresh")


@pytest.mark.parametrize("scheme", ["redis", "amqp"])
@pytest.mark.parametrize("is_silent", [False, True], ids=["refusing", "silent"])
def test_an_unavailable_broker_does_not_block_and_causes_backoff(
    settings, monkeypatch, scheme, is_silent
):
    monkeypatch.setattr(publisher, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if is_silent else find_free_port()
        settings.CELERY_BROKER_URL = f"{scheme}://127.0.0.1:{port}"
        start = time.monotonic()
        assert publisher.publish_task("cqa_insights.refresh")
        assert time.monotonic() - start < 0.2
        wait_until(lambda: not publisher.publish_task("cqa_insights.refresh"), timeout=10)
