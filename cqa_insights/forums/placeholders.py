"""Placeholder accounts, to which a forum's foreign keys reassign the posts of a deleted user."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import SET_DEFAULT, ForeignKey, Model

from cqa_insights.forums.base import Forum
from cqa_insights.keys import serialize_pk


def get_placeholder_authors(forum: Forum) -> set[str]:
    """Return the authors that `on_delete` assigns with `SET`, `SET_DEFAULT` or `DB_SET_DEFAULT`."""
    user_model = get_user_model()
    values = [
        _get_replacement(field)
        for model in forum.watched()
        for field in model._meta.concrete_fields
        if isinstance(field, ForeignKey) and issubclass(field.related_model, user_model)
    ]
    return {forum.author_key(v) if isinstance(v, Model) else serialize_pk(v) for v in values} - {""}


def _get_replacement(field: Any) -> Any:
    """Return the user or primary key that replaces a deleted one in `field`, or None."""
    on_delete = field.remote_field.on_delete
    if on_delete is SET_DEFAULT:
        return field.get_default()
    if getattr(on_delete, "__name__", "") == "DB_SET_DEFAULT":
        return field.db_default
    if hasattr(on_delete, "deconstruct"):  # SET(value)
        value = on_delete.deconstruct()[1][0]
        return value() if callable(value) else value
    return None
