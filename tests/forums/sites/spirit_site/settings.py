from pathlib import Path

from spirit.extra.project_template.project_name.settings.base import *  # noqa: F403
from spirit.extra.project_template.project_name.settings.base import (
    HAYSTACK_CONNECTIONS,
    INSTALLED_APPS,
    TEMPLATES,
)

SECRET_KEY = "for tests"
ROOT_URLCONF = "spirit_site.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
LOGGING = {}
ST_SITE_URL = "http://testserver/"
ST_RATELIMIT_ENABLE = False
HAYSTACK_CONNECTIONS["default"]["STORAGE"] = "ram"
TEMPLATES[0]["DIRS"] = [Path(__file__).parent / "templates"]

INSTALLED_APPS += ["cqa_insights"]
CQA_INSIGHTS = {"FORUM": "spirit"}
