"""The base class, the datetime field and the database helpers that all the models use."""

from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db import models, router, transaction
from django.utils import timezone


def now() -> datetime:
    return datetime.now(UTC)


class MomentField(models.DateTimeField):
    """A datetime that is aware in Python even if `USE_TZ` is off, when it is stored as UTC."""

    def db_type(self, connection: Any) -> str | None:
        if connection.vendor == "postgresql" and not settings.USE_TZ:
            return "timestamp"  # `timestamptz` would shift a time in a daylight saving gap
        return super().db_type(connection)

    def get_prep_value(self, value: Any) -> Any:
        value = super().get_prep_value(value)
        if value and not settings.USE_TZ and timezone.is_aware(value):
            return timezone.make_naive(value, UTC)
        return value

    def from_db_value(self, value: datetime | None, *args: Any) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and timezone.is_naive(value) else value


class BaseModel(models.Model):
    class Meta:
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


def get_database_alias() -> str:
    """Return the alias of the database that holds this app's tables."""
    from cqa_insights.models import ChangeRecord

    return router.db_for_write(ChangeRecord)


def atomic() -> transaction.Atomic:
    return transaction.atomic(using=get_database_alias())
