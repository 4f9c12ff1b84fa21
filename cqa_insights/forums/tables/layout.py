"""Declarative descriptions of a forum's tables, and helpers to query them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import models, router
from django.db.models import CharField, Expression, F, Field, Q, QuerySet, Value
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Concat

from cqa_insights.history.events import Format
from cqa_insights.keys import get_post_pk

type Rows = QuerySet[Any]
type Column = str | Combinable | Q  # an ORM path, or any expression over the row


def use_primary(rows: Rows) -> Rows:
    """Return `rows` bound to the primary database, unless it already names a database.

    A replica can lag behind the signal that announced a change. The rows also get Django's default
    fetch mode, because the forum's own methods, such as `get_absolute_url`, follow relations.
    """
    rows = rows.using(getattr(rows, "_db", None) or router.db_for_write(rows.model))
    return rows.fetch_mode(models.FETCH_ONE) if hasattr(rows, "fetch_mode") else rows


@dataclass(frozen=True)
class Link:
    """Rows that each belong to one post: its votes, comments or bookmarks."""

    rows: Rows
    post: str  # the path to the post's `Table.key`
    created: Column | None = None
    value: Column | None = None  # a vote's sign, or True for up. Without it, every vote is up.
    author: Column | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", use_primary(self.rows))


@dataclass(frozen=True, kw_only=True)
class Table:
    """The questions or the answers of a forum."""

    rows: Rows  # hidden and soft-deleted ones too, but no private messages
    key: str = "pk"  # the column from which a post's key is built
    thread: str = "pk"  # the column that stores the `key` of the post's question
    created: str
    body: Column
    format: Format = "html"
    title: Column | None = None
    author: Column | None = None
    topics: Column | None = None  # may have many values for one question

    score: Column | None = None  # a total, where there are no `votes`
    votes: Link | None = None
    comments: Link | None = None
    bookmarks: Link | None = None

    accepted: str | Q | None = None  # a path from a question to its answer, or a filter on answers
    accepted_at: Column | None = None
    closed: Q | None = None
    closed_at: Column | None = None
    close_reason: Column | None = None  # without it, a closing is not a removal label
    deleted: Q | None = None
    deleted_at: Column | None = None
    deleted_by: Column | None = None
    delete_reason: Column | None = None  # such as "merged", which `deleted_by` cannot express

    url: Callable[[Any], str] = lambda row: row.get_absolute_url()
    url_needs: tuple[str, ...] = ()  # the relations that `url` follows

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", use_primary(self.rows))

    @cached_property
    def key_column(self) -> "Field[Any, Any]":
        meta = self.rows.model._meta
        column: Field[Any, Any] = meta.pk if self.key == "pk" else meta.get_field(self.key)
        return column

    def filter_by_keys(self, keys: Collection[str]) -> Rows:
        ids = parse_ids(self.key_column, map(get_post_pk, keys))
        return self.rows.filter(**{f"{self.key}__in": ids})

    def get_local_fields(self, *columns: Column | None) -> list[str]:
        """Return the names of the local fields that the paths and `Q`s in `columns` read."""
        paths = set(_iter_paths(columns))
        return [
            field.name
            for field in self.rows.model._meta.concrete_fields
            if not field.primary_key
            and paths & {field.name, *(f"{field.name}__{name}" for name in field.get_lookups())}
        ]


def _iter_paths(columns: Iterable[Any]) -> Iterator[str]:
    for column in columns:
        if isinstance(column, str):
            yield column
        elif isinstance(column, Q):
            yield from _iter_paths(c[0] if isinstance(c, tuple) else c for c in column.children)


def get_user_queryset() -> Rows:
    return use_primary(get_user_model()._base_manager.all())


def parse_ids(column: "Field[Any, Any]", texts: Iterable[str]) -> list[Any]:
    """Convert `texts` to values of `column`, skipping malformed ones, which URLs can supply."""
    while target := getattr(column, "target_field", None):
        column = target
    ids = []
    for text in texts:
        with suppress(ValidationError):
            value = column.to_python(text)
            if text.isprintable() and not (isinstance(value, int) and abs(value) >= 2**63):
                ids.append(value)
    return ids


def select_columns(rows: Rows, **columns: Column | None) -> list[dict[str, Any]]:
    """Return a dictionary of `columns` for each of `rows`. A column that is None reads None."""
    present = {name: column for name, column in columns.items() if column is not None}
    expressions: list[Any] = [F(c) if isinstance(c, str) else c for c in present.values()]
    defaults, values = dict.fromkeys(columns), rows.values_list(*expressions)
    return [defaults | dict(zip(present, row, strict=True)) for row in values]


def build_category_topic(relation: str) -> Expression:
    """Return a topic for the category at `relation`. Permissions are by topic, so it has the id."""
    pk = Cast(relation, CharField())
    return Concat(f"{relation}__name", Value(" #"), pk, output_field=CharField())


def get_category_topics(categories: Iterable[Any]) -> frozenset[str]:
    """Return the topics that `build_category_topic` gives to the questions in `categories`."""
    return frozenset(f"{category.name} #{category.pk}" for category in categories)
