"""Finds the rows that `on_delete=DB_CASCADE` deletes, for which Django sends no signal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

from django.db import models
from django.db.models import Model

from cqa_insights.forums.tables import use_primary

BATCH_SIZE = 500

type CascadeKeys = Mapping[Any, list[Any]]  # foreign keys, by the concrete model that they point to


def find_cascade_keys(watched: Iterable[type[Model]]) -> CascadeKeys:
    """Return each `DB_CASCADE` foreign key on a path that deletes rows of a `watched` model."""
    keys = defaultdict(list)
    pending: list[Any] = [model._meta.concrete_model for model in watched]
    visited = set()
    while pending and hasattr(models, "DB_CASCADE"):
        if (model := pending.pop()) in visited:
            continue
        visited.add(model)
        for field in model._meta.concrete_fields:
            if field.is_relation and field.remote_field.on_delete is models.DB_CASCADE:
                parent = field.related_model._meta.concrete_model
                keys[parent].append(field)
                pending.append(parent)
    return dict(keys)


def iter_cascaded_rows(row: Model, keys: CascadeKeys, using: str) -> Iterator[Model]:
    """Yield the rows that the database will delete with `row` by following `keys`, each once."""
    model = row._meta.concrete_model
    pending, visited = [(model, (row.pk,))], {(model, row.pk)}
    while pending:
        parent, parent_pks = pending.pop()
        for key in keys.get(parent, ()):
            children = use_primary(key.model._base_manager.using(using)).order_by()
            fields = key.model._meta.concrete_fields
            children = children.defer(*(f.name for f in fields if isinstance(f, models.TextField)))
            child_pks = []
            for child in children.filter(**{f"{key.name}__pk__in": parent_pks}):
                if (key.model, child.pk) not in visited:
                    visited.add((key.model, child.pk))
                    child_pks.append(child.pk)
                    yield child
            pending += ((key.model, pks) for pks in batched(child_pks, BATCH_SIZE))
