"""System checks. Each hint is the fix, and docs/settings.md lists them all."""

import sys
from typing import Any

from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.db import router

from cqa_insights.conf import Config, get_config
from cqa_insights.forums import BUILT_IN_ADAPTERS, get_forum
from cqa_insights.forums.releases import check_release
from cqa_insights.models import ChangeRecord
from cqa_insights.models.base import get_database_alias


def check_setup(**kwargs: Any) -> list[CheckMessage]:
    try:
        get_config()
    except ImproperlyConfigured as error:
        hint = f"Correct that key. The keys are {', '.join(Config.__struct_encode_fields__)}."
        return [Error(str(error), hint=hint, id="cqa_insights.E001")]
    messages = check_release(get_config().forum)
    if any(message.is_serious() for message in messages):
        return messages
    try:
        forum = get_forum()
        messages += forum.check()
        forum_database = None if any(m.is_serious() for m in messages) else forum.database
    except ImproperlyConfigured as error:
        hint = (
            f'Set CQA_INSIGHTS["FORUM"] to one of {", ".join(BUILT_IN_ADAPTERS)}, '
            "to a mapping of your models, or to an adapter's dotted path, "
            "and put the forum in INSTALLED_APPS."
        )
        return [*messages, Error(str(error), hint=hint, id="cqa_insights.E002")]
    if forum_database and forum_database != get_database_alias():
        message = f"The forum is in the database {forum_database!r}, and cqa_insights is not."
        hint = (
            f"Route the app cqa_insights to {forum_database!r} in DATABASE_ROUTERS. Until then the "
            "queryset helpers fail, and a decision and its removal are not one transaction."
        )
        messages = [*messages, Warning(message, hint=hint, id="cqa_insights.W001")]
    return [*messages, *_check_replica(), *_check_celery()]


def _check_replica() -> list[CheckMessage]:
    if router.db_for_read(ChangeRecord) == get_database_alias():
        return []
    message = "cqa_insights reads from a replica, where a worker would not see its own leases."
    hint = f"In DATABASE_ROUTERS, send reads of the app cqa_insights to {get_database_alias()!r}."
    return [Error(message, hint=hint, id="cqa_insights.E003")]


def _check_celery() -> list[CheckMessage]:
    if "celery" not in sys.modules:
        return []
    from celery import current_app

    if not current_app.conf.task_always_eager:
        return []
    message = "Celery is eager, so no task is sent: it would run a model inside a request."
    hint = "Run manage.py cqa_run from cron, or turn task_always_eager off and start a worker."
    return [Warning(message, hint=hint, id="cqa_insights.W002")]
