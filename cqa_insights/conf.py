"""The typed `CQA_INSIGHTS` setting. Each key is a field's name in upper case."""

from functools import cache
from typing import Annotated, Any

import msgspec
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from cqa_insights.ml.pretrained.names import get_default_encoder

Count = Annotated[int, msgspec.Meta(ge=1)]
Days = Annotated[float, msgspec.Meta(ge=0, le=36_500)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class Config(msgspec.Struct, frozen=True, kw_only=True, rename="upper", forbid_unknown_fields=True):
    # The forum
    forum: str | dict[str, Any] = ""  # a built-in's name, a `Forum`'s dotted path, or a mapping
    count_unknown_deletions: bool = False

    # The models
    encoder: str = ""  # by default, chosen by LANGUAGE_CODE
    threads: Count = 1
    device: Annotated[str, msgspec.Meta(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    versions_kept: Count = 5

    # The workers
    queue: str | None = None
    training_queue: str = "cqa_training"
    backfill_workers: Count = 1
    training_seconds: Seconds = 3 * 3600
    lease_seconds: Seconds = 60
    sweep_threads: Count = 500

    # Review and retention
    review_days_before_install: Days = 0
    removed_text_days: Days = 365

    # The REST API
    api_per_minute: Count = 600
    advice_per_minute: Count = 120
    health_token: str = ""

    @property
    def encoder_name(self) -> str:
        return self.encoder or get_default_encoder(settings.LANGUAGE_CODE)


@cache
def get_config() -> Config:
    try:
        return msgspec.convert(getattr(settings, "CQA_INSIGHTS", {}), Config)
    except msgspec.ValidationError as error:
        raise ImproperlyConfigured(f"CQA_INSIGHTS: {error}") from error


@receiver(setting_changed)
def _clear_config_cache(**kwargs: Any) -> None:
    get_config.cache_clear()
