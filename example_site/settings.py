"""Settings for a local demo. They are not safe for a public deployment."""

import os
from contextlib import suppress
from pathlib import Path

from django.utils.csp import CSP

from cqa_insights.schedule import BEAT_SCHEDULE

DATA_DIR = Path(os.environ.get("DEMO_DIR", Path(__file__).parent.parent / ".demo")).absolute()
with suppress(OSError):  # a read-only clone can still run the commands that need no database
    DATA_DIR.mkdir(parents=True, exist_ok=True)

DEBUG = True
SECRET_KEY = os.environ.get("DEMO_SECRET_KEY", "for the demo only")
ROOT_URLCONF = "example_site.urls"
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "UTC"
CSRF_FAILURE_VIEW = "example_site.forum.drafts.handle_csrf_failure"
LOGIN_URL = "forum:login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "forum:newest"
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.console.EmailBackend"}}
# No inline scripts or styles. Only the images in posts may come from other origins.
SECURE_CSP = {"default-src": [CSP.SELF], "img-src": [CSP.SELF, "data:", "https:"]}

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "example_site.forum",
    "cqa_insights",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "cqa_insights.middleware.InsightsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# The site and the worker share one SQLite file: reads never block, and writes are serialized.
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "forum.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
}

# A broker that needs no server. A real site would configure Redis or RabbitMQ.
CELERY_BROKER_URL = os.environ.get("DEMO_BROKER_URL", f"sqla+sqlite:///{DATA_DIR}/broker.sqlite3")
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # this broker stalls for seconds when it reaches a limit
CELERY_BEAT_SCHEDULE = BEAT_SCHEDULE  # a sweep each minute, and training each night

POST_FIELDS = {
    "format": "markdown",
    "created": "created_at",
    "deleted": "deleted_at",
    "deleted_by": "deleted_by",
    "votes": "votes",
    "comments": "comments",
}

CQA_INSIGHTS = {
    "FORUM": {
        "question": {
            "model": "forum.Question",
            **POST_FIELDS,
            "topics": "topic__name",
            "accepted": "accepted_answer",
            "closed": "closed_at",
            "close_reason": "close_reason",
        },
        "answer": {"model": "forum.Answer", **POST_FIELDS},
        "visible": "example_site.forum.access.filter_visible_questions",
    },
    "THREADS": int(os.environ.get("OMP_NUM_THREADS", 2)),
    "REVIEW_DAYS_BEFORE_INSTALL": 14,  # so that the queue is not empty at first
}
