"""The site's Celery app, configured as in Celery's Django guide."""

import os
from typing import Any

from celery import Celery
from celery.signals import worker_init

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "example_site.settings")

app = Celery("example_site")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@worker_init.connect
def _shorten_polling_interval(**kwargs: Any) -> None:
    """Patch the SQLite broker, which polls once a second and has no setting for the interval."""
    from kombu.transport.sqlalchemy import Transport

    Transport.polling_interval = 0.15
