import logging
from typing import Any

from django.apps import AppConfig
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db import connections
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.translation import gettext_lazy as _

logger = logging.getLogger(__name__)


class InsightsConfig(AppConfig):
    name = "cqa_insights"
    verbose_name = _("Q&A insights")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from cqa_insights.checks import check_setup

        checks.register(check_setup, "cqa_insights")
        pre_migrate.connect(_pause_capture, self)
        post_migrate.connect(_resume_capture, self)
        setting_changed.connect(_connect_forum)
        _connect_forum()


def _connect_forum(setting: str = "CQA_INSIGHTS", **kwargs: Any) -> None:
    from cqa_insights import capture
    from cqa_insights.forums import get_forum

    if setting == "CQA_INSIGHTS":
        try:
            capture.connect_signals()
            get_forum().on_erasure(_erase_author)
        except (
            ImproperlyConfigured
        ) as error:  # the forum still starts, and the system checks report the error
            logger.warning("cqa_insights is not watching the forum. %s", error)


def _erase_author(author: str) -> None:
    from cqa_insights.privacy import erase_author_on_commit

    erase_author_on_commit(author)


def _pause_capture(**kwargs: Any) -> None:
    from cqa_insights import capture

    capture.is_paused.set(True)


def _resume_capture(using: str, **kwargs: Any) -> None:
    """Resume capturing after `migrate`, and record the installation time on its first run."""
    from cqa_insights import capture
    from cqa_insights.models import Checkpoint
    from cqa_insights.models.base import get_database_alias

    capture.is_paused.set(False)
    if (
        using == get_database_alias()
        and Checkpoint._meta.db_table in connections[using].introspection.table_names()
    ):
        Checkpoint.objects.get_install_time()
