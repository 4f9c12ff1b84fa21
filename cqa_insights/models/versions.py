"""Stores, promotes and rolls back model versions. Workers see a change at their next batch."""

from datetime import datetime

import msgspec
from django.db import connections
from django.db.models import BinaryField, Func, QuerySet, Value

from cqa_insights.conf import get_config
from cqa_insights.ml.predictions import ModelCard
from cqa_insights.models import AuditEntry, Checkpoint, ModelVersion
from cqa_insights.models.base import get_database_alias, now

MYSQL_CHUNK_SIZE = 4 * 2**20  # escaping can double a blob, and the packet limit is 16 MiB


class VersionError(Exception):
    """A version cannot be promoted or rolled back."""


def get_live_version() -> ModelVersion | None:
    """Return the version that scores posts, or None if the starter does."""
    return _get_promoted_versions().first()


def get_live_card() -> ModelCard | None:
    """Return the live version's or the starter's card, or None until a worker loads a model."""
    if version := get_live_version():
        return version.card
    starter = Checkpoint.objects.get_value(Checkpoint.STARTER)
    return msgspec.json.decode(starter, type=ModelCard) if starter else None


def store_version(card: ModelCard, weights: bytes) -> ModelVersion:
    """Store a bundle without promoting it. On MySQL, write `weights` in several statements."""
    is_mysql = connections[get_database_alias()].vendor == "mysql"
    chunk_size = MYSQL_CHUNK_SIZE if is_mysql else len(weights)
    version = ModelVersion.objects.create(
        card_data=msgspec.to_builtins(card), weights=weights[:chunk_size]
    )
    for start in range(chunk_size, len(weights), chunk_size):
        chunk = Value(weights[start : start + chunk_size])
        concatenated = Func("weights", chunk, function="CONCAT", output_field=BinaryField())
        ModelVersion.objects.filter(pk=version.pk).update(weights=concatenated)
    return version


def promote_version(version: ModelVersion) -> None:
    if not ModelVersion.objects.filter(pk=version.pk, fault="").update(promoted_at=now()):
        raise VersionError(f"{version} cannot be loaded, so it cannot go live.")
    if ModelVersion.objects.filter(pk__gt=version.pk).exists():
        Checkpoint.objects.set_value(Checkpoint.ROLLED_BACK)


def roll_back_version(version: ModelVersion) -> ModelVersion | None:
    """Demote `version`, and return the version that is then live, or None for the starter.

    Raise `VersionError` unless `version` is live, so that a repeated request has no effect.
    """
    if version != get_live_version():
        raise VersionError(f"{version} is not live.")
    ModelVersion.objects.filter(pk=version.pk).update(promoted_at=None)
    Checkpoint.objects.set_value(Checkpoint.ROLLED_BACK)
    return get_live_version()


def get_rollback_time() -> datetime | None:
    """Return when a version was last rolled back, or an earlier version was promoted."""
    checkpoint = Checkpoint.objects.filter(name=Checkpoint.ROLLED_BACK).first()
    entries = AuditEntry.objects.filter(event=AuditEntry.Event.ROLL_BACK)  # if no checkpoint exists
    latest = checkpoint or entries.order_by("at").last()
    return latest.at if latest else None


def prune_versions() -> None:
    """Delete all but the newest versions, the live one, and the one that a rollback restores."""
    newest = ModelVersion.objects.order_by("-pk")[: get_config().versions_kept]
    retained_pks = [version.pk for version in (*newest, *_get_promoted_versions()[:2])]
    older = ModelVersion.objects.filter(pk__lt=max(retained_pks, default=0))
    older.exclude(pk__in=retained_pks).delete()


def _get_promoted_versions() -> QuerySet[ModelVersion]:
    usable = ModelVersion.objects.filter(promoted_at__isnull=False, fault="")
    return usable.order_by("-promoted_at", "-pk")
