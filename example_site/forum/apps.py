from importlib import import_module

from django.apps import AppConfig


class ForumConfig(AppConfig):
    name = "example_site.forum"

    def ready(self) -> None:
        # Not in example_site/__init__.py as usual, because the simulation must not import Django.
        import_module("example_site.celery")
