"""Configure the example site as deployed, with the app or entirely without it."""

import json
import os
import sys
from types import SimpleNamespace
from typing import Any

sys.path.append(f"{sys.prefix}/baselines")  # where `make bench` installs them

HAS_APP = bool(os.environ["BENCH_APP"])

if not HAS_APP:  # the site's code imports these two, so the baseline gets stubs
    sort_functions = dict.fromkeys(("by_popularity", "by_trending", "by_need", "by_rank"))
    stubs: dict[str, Any] = {
        "cqa_insights.schedule": SimpleNamespace(BEAT_SCHEDULE={}),
        "cqa_insights.querysets": SimpleNamespace(**sort_functions),
    }
    sys.modules.update(stubs)

from example_site import settings as site  # noqa: E402
from example_site.settings import *  # noqa: E402, F403

DEBUG = False
ALLOWED_HOSTS = ["testserver"]
DATABASES = {"default": {**json.loads(os.environ["BENCH_DATABASE"]), "CONN_MAX_AGE": None}}
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_PROC_ALIVE_TIMEOUT = 300  # a child loads its model before it takes a task
CQA_INSIGHTS = {**site.CQA_INSIGHTS, "API_PER_MINUTE": 1_000_000}
CQA_INSIGHTS["ENCODER"] = os.environ.get("BENCH_ENCODER", "")

_LOADERS = [("django.template.loaders.cached.Loader", ["benchmarks.bench.templates.Loader"])]
_OPTIONS = {**site.TEMPLATES[0]["OPTIONS"], "loaders": _LOADERS}
_OPTIONS["builtins"] = ["benchmarks.bench.templates"]
TEMPLATES = [{**site.TEMPLATES[0], "APP_DIRS": False, "OPTIONS": _OPTIONS}]

if not HAS_APP:
    ROOT_URLCONF = "benchmarks.bench.urls"
    INSTALLED_APPS = [name for name in site.INSTALLED_APPS if "cqa" not in name]
    MIDDLEWARE = [name for name in site.MIDDLEWARE if "cqa" not in name]
