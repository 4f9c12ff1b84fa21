"""The project that `askbot-setup` wrote, with this app added."""

from pathlib import Path

from askbot_project.settings import *  # noqa: F403
from askbot_project.settings import ASKBOT_ROOT, INSTALLED_APPS, MIDDLEWARE, TEMPLATES

ROOT_URLCONF = "askbot_site.urls"
ASKBOT_EXTRA_SKINS_DIR = str(Path(__file__).parent / "skins")
TEMPLATES[0]["DIRS"] = [ASKBOT_ROOT]  # so that the skin's page can extend the one it replaces
COMPRESS_ENABLED = False
ASKBOT_SELF_TEST = False  # under a test runner it requires the packages of Askbot's own tests

INSTALLED_APPS += ("cqa_insights",)
MIDDLEWARE += ("cqa_insights.middleware.InsightsMiddleware",)
JINJA2_EXTENSIONS += ("cqa_insights.jinja.InsightsExtension",)  # noqa: F405
CQA_INSIGHTS = {"FORUM": "askbot"}
