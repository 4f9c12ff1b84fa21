"""Sends tasks by name from a background thread, so that a request never waits for the broker.

A task that is not sent loses nothing: its work is in the database, and the next sweep finds it.
"""

import logging
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any

from cqa_insights.broker.routing import install_routes

if TYPE_CHECKING:
    from celery import Celery

logger = logging.getLogger(__name__)

TIMEOUT = 2  # seconds
BACKOFF = 10  # seconds without publishing after a failure
DEBOUNCE_DELAY = 0.05  # after each send, so that further requests for the same task coalesce
_TIMEOUT_OPTIONS = ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout")


def get_celery_app() -> "Celery | None":
    """Return the site's Celery app, or None unless it sends tasks to a broker."""
    if "celery" not in sys.modules:
        return None
    from celery import current_app

    has_broker = current_app.conf.broker_write_url and not current_app.conf.task_always_eager
    return current_app if has_broker else None


def publish_task(task: str) -> bool:
    """Send `task`, which takes no arguments. Return False if it will not be sent."""
    app = get_celery_app()
    return app is not None and _get_publisher(os.getpid()).submit_task(app, task)


class TaskPublisher:
    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(1, "cqa_insights")
        self.pending_tasks: set[str] = set()
        self.resume_at = 0.0
        self.connections: dict[str, Any] = {}  # by URL; not pooled, for the short timeouts

    def submit_task(self, app: "Celery", task: str) -> bool:
        if time.monotonic() < self.resume_at:
            return False
        if task not in self.pending_tasks:
            self.pending_tasks.add(task)
            self.executor.submit(self.send_task, app, task)
        return True

    def send_task(self, app: "Celery", task: str) -> None:
        self.pending_tasks.discard(task)
        if time.monotonic() < self.resume_at:
            return
        try:
            try:
                self._send_once(app, task)
            except Exception:  # the broker may only have closed an idle connection
                self._send_once(app, task)
        except Exception as error:
            self.resume_at = time.monotonic() + BACKOFF
            logger.warning("Publishing %s failed. The sweep will do its work: %r", task, error)
        time.sleep(DEBOUNCE_DELAY)

    def _send_once(self, app: "Celery", task: str) -> None:
        connection = self.connections.pop(app.conf.broker_write_url, None) or _connect(app)
        try:
            install_routes(app)  # a web process may never finalize its app
            app.send_task(task, connection=connection, retry=False, ignore_result=True)
        except Exception:
            connection.collect()
            raise
        self.connections[app.conf.broker_write_url] = connection


def _connect(app: "Celery") -> Any:
    options = {**dict.fromkeys(_TIMEOUT_OPTIONS, TIMEOUT), "max_retries": 0}
    if str(app.conf.broker_write_url).startswith("sqla"):  # it passes every option to SQLAlchemy
        options = {}
    return app.connection_for_write(connect_timeout=TIMEOUT, transport_options=options)


@cache
def _get_publisher(pid: int) -> TaskPublisher:
    """Return the publisher of process `pid`, since a thread does not survive a fork."""
    return TaskPublisher()
