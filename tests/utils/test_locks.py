"""Database-specific behaviour. `make test-postgresql test-mariadb` runs all these tests."""

import time
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.models import Value
from django.db.models.functions import Cast

from cqa_insights.models import ChangeRecord, Checkpoint
from cqa_insights.models.base import MomentField
from tests.helpers import create_question

LOCKS = {
    "postgresql": ("BEGIN; LOCK cqa_insights_changerecord", "SHOW lock_timeout"),
    "mysql": (
        "LOCK TABLES cqa_insights_changerecord WRITE",
        "SELECT @@lock_wait_timeout, @@innodb_lock_wait_timeout",
    ),
}


def test_time_in_a_daylight_saving_gap_is_preserved_without_use_tz(db, settings):
    Checkpoint.objects.get_install_time()
    settings.USE_TZ, settings.TIME_ZONE = False, "Europe/Berlin"
    skipped = datetime(2025, 3, 30, 2, 30, tzinfo=UTC)
    expression = Cast(Value(skipped, MomentField()), MomentField())
    assert Checkpoint.objects.values_list(expression, flat=True).first() == skipped


@pytest.mark.skipif(connection.vendor not in LOCKS, reason="SQLite cannot lock one table")
def test_save_does_not_block_on_a_locked_change_table(transactional_db, caplog):
    lock_sql, timeout_sql = LOCKS[connection.vendor]

    def get_timeouts():
        with connection.cursor() as cursor:
            cursor.execute(timeout_sql)
            return cursor.fetchone()

    initial_timeouts, other_connection = get_timeouts(), connection.copy()
    try:
        other_connection.cursor().execute(lock_sql)
        start = time.monotonic()
        create_question()
        assert time.monotonic() - start < 5
    finally:
        other_connection.close()
    assert "The sweep will find it" in caplog.text
    assert (get_timeouts(), ChangeRecord.objects.count()) == (initial_timeouts, 0)
