"""Times are naive, and all tables are in a database other than the default one."""

import os

SECRET_KEY = "for tests"
USE_TZ, TIME_ZONE = False, "Asia/Kolkata"
AUTH_USER_MODEL = "homegrown.Member"
ROOT_URLCONF = "homegrown.urls"
STATIC_URL = "/static/"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"

DATABASES = {
    alias: {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    for alias in ("default", "community")
}


class Router:
    """The default database has no tables, so a misrouted query fails."""

    def db_for_read(self, model, **hints):
        return "community"

    db_for_write = db_for_read

    def allow_migrate(self, db, app_label, **hints):
        return db == "community"


DATABASE_ROUTERS = [Router()]

INSTALLED_APPS = [
    *(f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "messages", "sessions")),
    "homegrown",
    "cqa_insights",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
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

ENTRY = {
    "model": "homegrown.Entry",
    "votes": {"relation": "reactions", "where": {"kind": "vote"}},
    "deleted": {"field": "status", "on": "removed", "off": "live"},
}
CQA_INSIGHTS = {
    "ENCODER": os.environ.get("CQA_TEST_ENCODER", ""),
    "FORUM": {
        "question": {
            **ENTRY,
            "where": {"kind": "question"},
            "topics": "board__name",
            "closed": "is_locked",
            "close_reason": "lock_reason",
            "harmless_reasons": [2],
        },
        "answer": {**ENTRY, "where": {"kind": "answer"}, "accepted": "is_solution"},
        "visible": {"board__private": False},
        "moderators": {"role": "moderator"},
        "topic_moderators": "board__moderators",
    },
}
