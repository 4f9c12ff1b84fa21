"""Turns the forum's signals into change records. Errors are logged, never raised."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from django.apps import apps
from django.core import exceptions
from django.core.signals import request_finished
from django.db import transaction
from django.db.models import Model, QuerySet
from django.db.models.signals import m2m_changed, post_save, pre_delete
from django.dispatch import receiver
from django.http import HttpRequest

from cqa_insights.broker.publisher import publish_task
from cqa_insights.broker.routing import REFRESH
from cqa_insights.forums import get_forum
from cqa_insights.forums.actors import current_request, get_session_user
from cqa_insights.forums.base import User
from cqa_insights.forums.cascades import CascadeKeys, find_cascade_keys, iter_cascaded_rows
from cqa_insights.forums.cleaning import sanitize_event
from cqa_insights.forums.tables import use_primary
from cqa_insights.history.events import Event, get_post_id
from cqa_insights.models import ChangeRecord
from cqa_insights.models.base import get_database_alias
from cqa_insights.utils.locks import insert_with_lock_timeout

logger = logging.getLogger(__name__)

MAX_THREADS_READ = 100  # by one deletion; the others keep their last state in the ledger
_UID = "cqa_insights.capture"
_CASCADE_UID = "cqa_insights.capture.cascade"
_FETCH_BLOCKED: Any = getattr(exceptions, "FieldFetchBlocked", ())  # since Django 6.1

PendingChanges = MutableMapping[int, ChangeRecord]


@dataclass
class RequestChangeBuffer:
    """A request, and the change records of its committed transactions."""

    request: HttpRequest
    changes: list[ChangeRecord] = field(default_factory=list)


_request_buffer: ContextVar[RequestChangeBuffer | None] = ContextVar("request_buffer", default=None)
_pending_changes: ContextVar[PendingChanges | None] = ContextVar("pending_changes", default=None)
is_paused: ContextVar[bool] = ContextVar("paused", default=False)


def connect_signals() -> None:
    """Listen to the adapter's models, their proxies and their `DB_CASCADE` parents only."""
    watched = tuple(get_forum().watched())
    cascade_keys = find_cascade_keys(watched)
    for model in apps.get_models(include_auto_created=True):
        pre_delete.disconnect(sender=model, dispatch_uid=_CASCADE_UID)
        if model._meta.concrete_model in cascade_keys:
            record_cascade = partial(_record_database_cascade, cascade_keys)
            pre_delete.connect(record_cascade, model, weak=False, dispatch_uid=_CASCADE_UID)
        for signal, handler in _HANDLERS:
            if issubclass(model, watched):
                signal.connect(handler, model, dispatch_uid=_UID)
            else:
                signal.disconnect(sender=model, dispatch_uid=_UID)


@contextmanager
def log_errors(
    message: str = "A change was not recorded. The sweep will find it.",
) -> Iterator[None]:
    """Log an exception with `message`, instead of raising it."""
    try:
        yield
    except Exception:
        logger.exception(message)


@contextmanager
def paused() -> Iterator[None]:
    """Record nothing, as during an import. The sweep or `cqa_backfill` catches up."""
    token = is_paused.set(True)
    try:
        yield
    finally:
        is_paused.reset(token)


@contextmanager
def buffer_changes(request: HttpRequest) -> Iterator[list[ChangeRecord]]:
    """Collect the change records of `request`, with its user as actor, for `save_changes`."""
    buffer = RequestChangeBuffer(request)
    token = _request_buffer.set(buffer)
    current_request.set(None)  # `buffer` supersedes it
    try:
        yield buffer.changes
    finally:
        _request_buffer.reset(token)


@log_errors()
def record_change(thread: str) -> None:
    """Schedule a refresh of `thread` for when the current transaction commits."""
    _save_on_commit(ChangeRecord(thread=thread), get_database_alias())


@log_errors()
def record_update(path: str) -> None:
    """Record a save of the row, if any, that a moderator's POST to `path` wrote with no signal."""
    forum = get_forum()
    if (row := forum.get_updated_row(path)) and (user := _get_user()) and forum.remit(user):
        _handle_save(row, False, forum.database)


@receiver(request_finished)
def _finish_request(**kwargs: Any) -> None:
    if (request := current_request.get()) and request.method == "POST":
        record_update(request.path)
    current_request.set(None)


@log_errors()
def save_changes(changes: list[ChangeRecord]) -> None:
    """Insert `changes` and publish a refresh. The sweep covers a record that a crash loses."""
    if distinct := {(c.thread, c.post, c.kind, c.actor, c.update_fields): c for c in changes}:
        insert_with_lock_timeout(list(distinct.values()))
        publish_task(REFRESH)


def _save_on_commit(row: ChangeRecord, using: str) -> None:
    pending = _pending_changes.get() or WeakValueDictionary()
    _pending_changes.set(pending)
    _add_pending_change(pending, row, using)


def _add_pending_change(pending: PendingChanges, row: ChangeRecord, using: str) -> None:
    """Add `row` to `pending`, which the first commit callback saves in one statement.

    A rollback discards the callback, and with it the reference that keeps `row` in `pending`.
    """
    pending[id(row)] = row
    transaction.on_commit(partial(_flush_changes, pending, row), using)


def _flush_changes(pending: PendingChanges, strong_reference: ChangeRecord) -> None:
    changes = list(pending.values())
    pending.clear()
    if buffer := _request_buffer.get():
        buffer.changes.extend(changes)
    else:
        save_changes(changes)


def _build_change(row: Model, using: str) -> ChangeRecord | None:
    """Return a change record for `row`, or None if it belongs to no thread."""
    forum = get_forum()
    if is_paused.get() or (thread := _get_key(forum.thread_key, row, using)) is None:
        return None
    return ChangeRecord(thread=thread, post=_get_key(forum.post_key, row, using) or "")


def _get_key(method: Callable[[Model], str | None], row: Model, using: str) -> str | None:
    """Call an adapter's `method` on `row`, or on a fresh copy if `FETCH_RAISE` blocks it."""
    try:
        return method(row)
    except _FETCH_BLOCKED:
        return method(use_primary(type(row)._base_manager.using(using)).get(pk=row.pk))


def _get_user() -> User | None:
    """Return the authenticated user of the current request, or None."""
    buffer = _request_buffer.get()
    user = getattr(buffer.request, "user", None) if buffer else get_session_user()
    return user if user and user.is_authenticated else None


def _get_actor() -> str:
    """Return the author key of the user of the current request, or "" if it is unknown."""
    with log_errors("The user who made a change was not identified."):
        if user := _get_user():
            return get_forum().author_key(user)
    return ""


@log_errors()
def _handle_save(
    instance: Model, raw: bool, using: str, created: bool = False, **kwargs: Any
) -> None:
    if raw:
        vars(instance)["_cqa_fixture"] = True  # its many-to-many signals have no `raw` flag
    elif row := _build_change(instance, using):
        if row.post and not created:  # it may be a soft deletion
            row.actor = _get_actor()
            row.update_fields = " ".join(sorted(kwargs.get("update_fields") or ()))
        _save_on_commit(row, using)


@log_errors()
def _handle_m2m_change(
    instance: Model, action: str, model: type[Model], pk_set: set[Any] | None, using: str, **kw: Any
) -> None:
    if not action.startswith("post_") or "_cqa_fixture" in vars(instance):
        return
    watched = tuple(get_forum().watched())
    relation = [kw["sender"]._meta.model_name]  # no column of the post itself is written
    if isinstance(instance, watched):
        _handle_save(instance, False, using, update_fields=relation)
    elif pk_set and issubclass(model, watched):
        for related in model._base_manager.using(using).filter(pk__in=pk_set):
            _handle_save(related, False, using, update_fields=relation)


@log_errors()
def _handle_delete(instance: Model, using: str, origin: Any = None, **kwargs: Any) -> None:
    _record_deletion(instance, using, instance if origin is None else origin)


@log_errors()
def _record_database_cascade(
    keys: CascadeKeys, instance: Model, using: str, origin: Any = None, **kwargs: Any
) -> None:
    if is_paused.get():
        return
    watched = tuple(get_forum().watched())
    with transaction.atomic(using):  # a failed read must not abort the deletion
        cascaded = iter_cascaded_rows(instance, keys, using)
        rows = [row for row in cascaded if isinstance(row, watched)]
    for row in rows:
        _record_deletion(row, using, instance if origin is None else origin)


def _record_deletion(instance: Model, using: str, origin: Any) -> None:
    """Record that deleting `origin` deletes `instance`, with the text if it is a post."""
    forum = get_forum()
    origin_model = origin.model if isinstance(origin, QuerySet) else type(origin)
    is_origin_watched = issubclass(origin_model, tuple(forum.watched()))
    is_direct = _is_in_origin(instance, origin, using)
    if is_origin_watched and not is_direct and not _get_key(forum.post_key, instance, using):
        return  # the origin's own change record names the thread
    if not (row := _build_change(instance, using)):
        return
    if not row.post:
        _save_on_commit(row, using)
        return
    # One deletion reads each thread once, however many of its posts it deletes.
    thread_events = vars(origin).setdefault("_cqa_thread_events", {})
    if row.thread not in thread_events and len(thread_events) < MAX_THREADS_READ:
        thread_events[row.thread] = _read_events_by_post(row.thread, using)
    row.kind = ChangeRecord.Kind.DELETED if is_direct else ChangeRecord.Kind.CASCADED
    row.actor = _get_actor()
    row.data = ChangeRecord.serialize_events(thread_events.get(row.thread, {}).get(row.post, ()))
    _add_pending_change(vars(origin).setdefault("_cqa_changes", {}), row, using)


def _is_in_origin(instance: Model, origin: Any, using: str) -> bool:
    """Return whether `instance` is the deleted object, or a row of the deleted queryset."""
    if not isinstance(origin, QuerySet):
        return origin is instance
    if not isinstance(instance, origin.model):
        return False
    if "_cqa_pks" not in vars(origin):  # a cascade can reach other rows of the same model
        vars(origin)["_cqa_pks"] = set(origin.using(using).values_list("pk", flat=True))
    return instance.pk in vars(origin)["_cqa_pks"]


def _read_events_by_post(thread: str, using: str) -> dict[str, list[Event]]:
    events = defaultdict(list)
    with log_errors(), transaction.atomic(using):  # a failed read must not abort the deletion
        for event in get_forum().read([thread]):
            events[get_post_id(event)].append(sanitize_event(event))
    return events


_HANDLERS: list[tuple[Any, Callable[..., None]]] = [
    (post_save, _handle_save),
    (m2m_changed, _handle_m2m_change),
    (pre_delete, _handle_delete),
]
