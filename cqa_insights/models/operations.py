"""Model versions, training runs, and the workers' leases and checkpoints."""

from datetime import datetime
from functools import cached_property

import msgspec
from django.db import models
from django.utils.translation import gettext_lazy as _

from cqa_insights.history.text import sanitize_text
from cqa_insights.ml.predictions import ModelCard, Verdict, upgrade_verdicts
from cqa_insights.models.base import BaseModel, MomentField, now


def format_error(error: BaseException) -> str:
    """Format `error` to fit an `error` column."""
    return sanitize_text(f"{type(error).__name__}: {error}")[:300]


class ModelVersionManager(models.Manager["ModelVersion"]):
    def get_queryset(self) -> models.QuerySet["ModelVersion"]:
        return super().get_queryset().defer("weights")


class ModelVersion(BaseModel):
    """A stored model bundle. The most recently promoted one is live."""

    created_at = MomentField(default=now)
    promoted_at = MomentField(null=True)  # None once it is rolled back
    fault = models.CharField(max_length=300, blank=True)  # why the workers cannot load it
    card_data = models.JSONField()
    weights = models.BinaryField()

    objects = ModelVersionManager()

    class Meta(BaseModel.Meta):
        verbose_name = _("model version")

    def __str__(self) -> str:
        return f"v{self.pk}"

    @cached_property
    def card(self) -> ModelCard:
        return msgspec.convert(self.card_data, ModelCard)


class TrainingRun(BaseModel):
    LEASE_NAME = "training"

    class Outcome(models.TextChoices):
        RUNNING = "running", _("Running")
        PROMOTED = "promoted", _("Promoted a new model")
        KEPT = "kept", _("Kept the live model")
        FAILED = "failed", _("Failed")

    started_at = MomentField(default=now, db_index=True)
    finished_at = MomentField(null=True)
    outcome = models.CharField(max_length=8, choices=Outcome.choices, default=Outcome.RUNNING)
    threads = models.PositiveIntegerField(default=0)
    version = models.BigIntegerField(null=True)  # the id of the ModelVersion that it stored
    verdict_data = models.JSONField(default=dict)
    error = models.CharField(max_length=300, blank=True)

    class Meta(BaseModel.Meta):
        verbose_name = _("training run")

    def __str__(self) -> str:
        return f"{self.started_at:%Y-%m-%d %H:%M}: {self.get_outcome_display()}"

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return upgrade_verdicts(msgspec.convert(self.verdict_data, dict[str, Verdict]))


class Lease(BaseModel):
    """A lock that expires at `until`, so that a killed worker does not keep it."""

    name = models.CharField(primary_key=True, max_length=190)
    owner = models.CharField(max_length=32, db_index=True)
    until = MomentField()


class CheckpointManager(models.Manager["Checkpoint"]):
    def set_value(self, name: str, value: str = "") -> None:
        if not self.filter(name=name).update(value=value, at=now()):
            self.bulk_create([Checkpoint(name=name, value=value)], ignore_conflicts=True)

    def clear(self, name: str) -> None:
        if self.get_value(name):  # there is usually none, and a read takes no lock
            self.filter(name=name).delete()

    def get_value(self, name: str) -> str:
        return self.filter(name=name).values_list("value", flat=True).first() or ""

    def get_install_time(self) -> datetime:
        installed_at: datetime = self.get_or_create(name=Checkpoint.INSTALLED)[0].at
        return installed_at


class Checkpoint(BaseModel):
    """A named value, with the time at which it was last set."""

    INSTALLED = "installed"
    SWEPT = "swept"  # the key of the last thread compared
    SWEEP_ERROR = "sweep_fault"  # the last sweep's error
    LISTED = "listed"  # the adapter's cursor
    FEATURES = "encoder"  # the encoder and feature version of the stored facts and vectors
    VERSION = "version"  # the name of the model that scores posts
    STARTER = "starter"  # the starter's model card
    ROLLED_BACK = "rolled_back"  # set when a moderator selects an earlier version
    SCORING_ERROR = "fault"  # why no post can be scored
    BUNDLE_ERROR = "bundle"  # why a version was disabled since the last training
    LANGUAGE_WARNING = "language"  # why the encoder does not suit the posts' language

    name = models.CharField(primary_key=True, max_length=40)
    at = MomentField(default=now)
    value = models.TextField(blank=True)

    objects = CheckpointManager()
