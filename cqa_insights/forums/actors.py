"""Identifies the user behind a change, without `InsightsMiddleware`."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from importlib import import_module
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import SESSION_KEY, get_user_model
from django.core.signals import request_started
from django.db import router
from django.dispatch import receiver
from django.http import parse_cookie

from cqa_insights.forums.base import UNDATED, Forum, User
from cqa_insights.forums.tables import TableForum, normalize_datetime, use_primary
from cqa_insights.forums.tables.layout import parse_ids
from cqa_insights.keys import get_post_pk

MAX_LOG_DELAY = timedelta(minutes=1)  # between a deletion and its log entry


@dataclass
class RequestInfo:
    """The parts of a request that `request_started` provides. It does not send the request."""

    method: str
    path: str
    cookie_header: str

    @cached_property
    def user(self) -> User | None:
        """Read the session's user without `auth.get_user`, which can flush it or change its key."""
        session_key = parse_cookie(self.cookie_header).get(settings.SESSION_COOKIE_NAME)
        if not (session_key and apps.is_installed("django.contrib.sessions")):
            return None
        session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
        if (user_id := session.get(SESSION_KEY)) is None:
            return None
        model = get_user_model()
        pk = model._meta.pk
        # Its other fields are deferred, so an adapter that reads only the key costs no query.
        return model.from_db(router.db_for_write(model), [pk.attname], [pk.to_python(user_id)])


current_request: ContextVar[RequestInfo | None] = ContextVar("current_request", default=None)


def get_session_user() -> User | None:
    """Return the user whose session cookie came with the current request, or None."""
    request = current_request.get()
    return request.user if request else None


@receiver(request_started)
def _store_request(environ: Any = None, scope: Any = None, **kwargs: Any) -> None:
    request = None
    if environ:
        keys = ("REQUEST_METHOD", "PATH_INFO", "HTTP_COOKIE")
        request = RequestInfo(*(environ.get(key, "") for key in keys))
    elif scope:
        path = scope.get("path", "").removeprefix(scope.get("root_path") or "")
        cookies = (value for name, value in scope.get("headers", ()) if name == b"cookie")
        request = RequestInfo(scope.get("method", ""), path, b"; ".join(cookies).decode("latin-1"))
    current_request.set(request)


def find_admin_deletion(forum: Forum, post: str, at: datetime) -> tuple[str, datetime] | None:
    """Return the author key of the user who deleted `post` in Django's admin, and the time.

    The post's newest log entry counts if it dates from the time `at` of the deletion. So does a
    logged deletion of a post that is gone or has no deletion time. This covers a soft deletion by
    `update()`, which sends no signal.
    """
    if not (isinstance(forum, TableForum) and apps.is_installed("django.contrib.admin")):
        return None
    table = forum.get_table(post)
    if not table.key_column.primary_key:
        return None
    concrete_model: Any = table.rows.model._meta.concrete_model
    models = [model for model in apps.get_models() if issubclass(model, concrete_model)]
    entries = use_primary(apps.get_model("admin.LogEntry")._base_manager.all()).filter(
        content_type__app_label__in={model._meta.app_label for model in models},
        content_type__model__in={model._meta.model_name for model in models},
        object_id__in=[str(pk) for pk in parse_ids(table.key_column, [get_post_pk(post)])],
    )
    entry = entries.select_related("user").order_by("pk").last()
    if entry is None or entry.is_addition():
        return None
    logged_at = normalize_datetime(entry.action_time)
    if abs(logged_at - at) < MAX_LOG_DELAY or (
        entry.is_deletion() and (at == UNDATED or forum.get_post_row(post) is None)
    ):
        return forum.author_key(entry.user), logged_at
    return None
