"""Routing respects the site's Celery settings."""

from types import SimpleNamespace

import pytest
from celery import Celery
from kombu import Queue

from cqa_insights import tasks
from cqa_insights.broker import publisher, routing
from tests.stack import wait_until

QUORUM = {"x-queue-type": "quorum"}


def create_app(**settings):
    app = Celery(set_as_current=False, fixups=[], broker="memory://")
    app.conf.update(settings)
    app.finalize()
    return app


def get_queue_names(app):
    return [routing.get_queue(app, task).name for task in (routing.REFRESH, routing.TRAIN)]


def get_consumed_queues(app, **options):
    tasks._select_queues(SimpleNamespace(app=app, options=options))
    return app.amqp.queues.consume_from


def test_training_has_its_own_queue_by_default():
    app = create_app()
    assert get_queue_names(app) == ["celery", "cqa_training"]
    assert routing.get_queue(app, "forum.send_mail").name == "celery"
    assert set(get_consumed_queues(app)) == {"celery", "cqa_training"}


def test_task_routes_override_the_defaults_but_not_an_explicit_queue(configure):
    app = create_app(task_routes={"cqa_insights.*": {"queue": "ml"}})
    assert get_queue_names(app) == ["ml", "ml"]
    configure(QUEUE="scoring")
    assert get_queue_names(app) == ["scoring", "ml"]


def test_an_undeclared_default_queue_is_not_created_against_the_setting():
    app = create_app(task_create_missing_queues=False)
    assert get_queue_names(app) == ["celery", "celery"]


@pytest.mark.parametrize(
    "settings",
    [
        {"task_queues": [Queue("celery"), Queue("cqa_training", queue_arguments=QUORUM)]},
        {"task_create_missing_queue_type": "quorum"},
    ],
)
def test_a_worker_keeps_the_queue_definition(settings):
    assert get_consumed_queues(create_app(**settings))["cqa_training"].queue_arguments == QUORUM


def test_a_worker_does_not_consume_an_excluded_queue():
    assert set(get_consumed_queues(create_app(), exclude_queues=["cqa_training"])) == {"celery"}


@pytest.mark.parametrize("acks_late", [False, True])
def test_tasks_follow_acks_late(acks_late):
    registry = create_app(task_acks_late=acks_late).tasks
    assert {registry[name].acks_late for name in registry if "cqa_" in name} == {acks_late}


def test_tasks_are_published_to_the_write_url(settings, configure):
    settings.CELERY_BROKER_WRITE_URL = "memory://"
    configure(QUEUE="written")
    publisher._get_publisher.cache_clear()
    assert publisher.publish_task(routing.REFRESH)
    with publisher.get_celery_app().connection_for_write() as connection:
        message = wait_until(Queue("written", channel=connection.default_channel).get, 10)
    assert message.headers["task"] == routing.REFRESH
