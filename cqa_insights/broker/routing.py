"""Route our tasks to Celery queues without replacing the site's own routes or queues."""

from typing import TYPE_CHECKING, Any

from django.conf import settings

from cqa_insights.conf import get_config

if TYPE_CHECKING:
    from celery import Celery

REFRESH, TRAIN = "cqa_insights.refresh", "cqa_insights.train"


def install_routes(app: "Celery") -> None:
    """Route by an explicit `QUEUE` or `TRAINING_QUEUE`, then by `task_routes`, then by default."""

    def route_by_default(name: str, *args: Any, **kwargs: Any) -> str | None:
        queue = get_config().training_queue
        is_usable = app.conf.task_create_missing_queues or queue in app.amqp.queues
        return queue if name == TRAIN and is_usable else None

    router: Any = app.amqp.router
    if _route_by_setting not in router.routes:
        router.routes = (_route_by_setting, *router.routes, route_by_default)


def get_queue(app: "Celery", task: str) -> Any:
    """Return the `kombu.Queue` that `task` is routed to, or None for a route to an exchange."""
    install_routes(app)
    return app.amqp.router.route({}, task).get("queue")


def _route_by_setting(name: str, *args: Any, **kwargs: Any) -> str | None:
    options: dict[str, str] = getattr(settings, "CQA_INSIGHTS", {})
    key = "TRAINING_QUEUE" if name == TRAIN else "QUEUE"
    return options.get(key) if name.startswith("cqa_insights.") else None
