"""Bulk reads and writes that stay within every database's limit on query parameters."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from django.db import connections, router
from django.db.models import Model


def chunked[T](values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Split `values` into lists of at most `size` items."""
    return map(list, batched(values, size))


def bulk_delete(model: type[Model], values: Iterable[object], field: str = "pk") -> None:
    """Delete the rows of `model` whose `field` is in `values`."""
    for chunk in chunked(values):
        model._base_manager.filter(**{f"{field}__in": chunk}).delete()


def bulk_upsert(rows: Sequence[Model], update_fields: Sequence[str] = ()) -> None:
    """Insert `rows`. On a primary key conflict, set `update_fields`, by default all fields."""
    if not rows:
        return
    model = type(rows[0])
    features = connections[router.db_for_write(model)].features
    all_fields = [field.name for field in model._meta.concrete_fields if not field.primary_key]
    model._base_manager.bulk_create(
        rows,
        batch_size=200,
        update_conflicts=True,
        update_fields=update_fields or all_fields,
        unique_fields=["pk"] if features.supports_update_conflicts_with_target else None,
    )
