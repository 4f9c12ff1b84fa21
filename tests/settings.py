"""The example site, for tests and for the processes that they start.

The database is an SQLite file, which those processes can share, unless `CQA_TEST_DATABASE` holds
another as JSON.
"""

import json
import os
import tempfile

from example_site.settings import *  # noqa: F403
from example_site.settings import CQA_INSIGHTS

_SQLITE_PATH = f"{tempfile.gettempdir()}/cqa-test-{os.getpid()}.sqlite3"
_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": ":memory:",
    "TEST": {"NAME": _SQLITE_PATH},
    "OPTIONS": {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    },
}

DATABASES = {"default": json.loads(os.environ.get("CQA_TEST_DATABASE", "null")) or _SQLITE}
if DATABASES["default"]["ENGINE"].endswith("mysql"):
    import pymysql

    pymysql.install_as_MySQLdb()
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
CELERY_BROKER_URL = os.environ.get("CQA_TEST_BROKER")  # if unset, the `work` fixture runs tasks
CQA_INSIGHTS = json.loads(os.environ.get("CQA_TEST_INSIGHTS", "null")) or {
    "FORUM": CQA_INSIGHTS["FORUM"]
}
