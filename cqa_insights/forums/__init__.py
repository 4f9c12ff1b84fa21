"""Adapters, which contain all the code that is specific to a forum package."""

from functools import cache
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string

from cqa_insights.conf import get_config
from cqa_insights.forums.base import Forum
from cqa_insights.forums.mapped import MappedForum
from cqa_insights.forums.releases import check_release

__all__ = ["Forum", "get_forum"]

BUILT_IN_ADAPTERS = {
    "askbot": "cqa_insights.forums.askbot.AskbotForum",
    "machina": "cqa_insights.forums.machina.MachinaForum",
    "misago": "cqa_insights.forums.misago.MisagoForum",
    "spirit": "cqa_insights.forums.spirit.SpiritForum",
}


@cache
def get_forum() -> Forum:
    """Return the adapter that `CQA_INSIGHTS["FORUM"]` configures."""
    name = get_config().forum
    if isinstance(name, dict):
        return MappedForum(name)
    if not name:
        raise ImproperlyConfigured('CQA_INSIGHTS["FORUM"] is not set.')
    for message in check_release(name):
        if message.is_serious():
            raise ImproperlyConfigured(message.msg)
    try:
        adapter_class = import_string(BUILT_IN_ADAPTERS.get(name, name))
    except (ImportError, RuntimeError) as error:  # RuntimeError: its app is not installed
        raise ImproperlyConfigured(f"The forum {name!r} cannot be loaded: {error}") from error
    if not (isinstance(adapter_class, type) and issubclass(adapter_class, Forum)):
        raise ImproperlyConfigured(f"The forum {name!r} is not a subclass of Forum.")
    return adapter_class()


@receiver(setting_changed)
def _clear_forum_cache(setting: str, **kwargs: Any) -> None:
    if setting == "CQA_INSIGHTS":
        get_forum.cache_clear()
