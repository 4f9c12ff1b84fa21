import re
from pathlib import Path

import pytest

from cqa_insights.checks import check_setup
from cqa_insights.conf import Config
from cqa_insights.forums import get_forum


def get_check_ids():
    return [message.id.removeprefix("cqa_insights.") for message in check_setup()]


def test_the_example_site_passes():
    assert get_check_ids() == []


@pytest.mark.parametrize("overrides", [{"ENCODRE": "x"}, {"THREADS": 0}, {"THREADS": "two"}])
def test_invalid_setting_is_named(configure, overrides):
    configure(**overrides)
    assert get_check_ids() == ["E001"]
    assert next(iter(overrides)) in check_setup()[0].msg


@pytest.mark.parametrize("forum", ["", "phpbb", "no.such.Adapter", "pathlib.Path"])
def test_invalid_forum(configure, forum):
    configure(FORUM=forum)
    assert get_check_ids() == ["E002"]


def test_forum_in_another_database(monkeypatch):
    monkeypatch.setattr(type(get_forum()), "database", "other")
    assert get_check_ids() == ["W001"]


def test_reading_from_a_replica(settings):
    class Router:
        def db_for_read(self, model, **hints):
            return "replica"

    settings.DATABASE_ROUTERS = [Router()]
    assert get_check_ids() == ["E003"]


def test_eager_celery(settings):
    settings.CELERY_TASK_ALWAYS_EAGER = True
    assert get_check_ids() == ["W002"]


def test_every_setting_is_documented():
    page = (Path(__file__).parent.parent / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `([A-Z_]+)`", page, re.M)) == set(Config.__struct_encode_fields__)
