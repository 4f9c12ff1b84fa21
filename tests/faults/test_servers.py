import signal
import time

import pytest
import redis
from django.apps import apps
from django.db import connection

from cqa_insights.insights.health import check_health
from cqa_insights.models import ReviewItem
from tests.stack import kill_process_group

pytestmark = pytest.mark.faults

TABLES = [model._meta.db_table for model in apps.get_app_config("cqa_insights").get_models()]


def execute_sql(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def test_no_fault(deployment):
    deployment.wait_until(lambda: deployment.traffic.decided_ids)
    assert ReviewItem.objects.exists()
    deployment.wait_until(lambda: check_health().ok)


def test_signals_alone_keep_the_ledger_current(deployment):
    deployment.disable_sweep()
    deployment.wait_for_requests(30)


def test_redis_stopped(deployment):
    deployment.disable_sweep("refresh")
    deployment.redis.stop()
    deployment.wait_for_requests()
    deployment.redis.start()
    # Celery itself can exit when it loses Redis. A new worker is not ready until Redis is back.
    deployment.supervised = True


def test_redis_silent(deployment):
    deployment.disable_sweep("refresh")
    kill_process_group(deployment.redis.process, signal.SIGSTOP)
    deployment.wait_for_requests(25)
    kill_process_group(deployment.redis.process, signal.SIGCONT)


def test_redis_flushed(deployment):
    deployment.disable_sweep("refresh")
    with redis.Redis(port=deployment.redis.port, host="127.0.0.1") as client:
        for _ in range(5):
            client.flushall()
            deployment.wait_for_requests(2)


def test_postgresql_restarted(deployment):
    down = time.monotonic()
    deployment.postgres.stop()
    connection.close()
    assert [problem.code for problem in check_health().problems] == ["database"]
    deployment.postgres.start()
    deployment.database_outage = (down, time.monotonic())
    deployment.wait_for_requests()


def test_app_tables_locked(deployment):
    with deployment.hold_locks(f"LOCK {', '.join(TABLES)}"):
        deployment.wait_for_requests()


def test_app_tables_missing(deployment):
    execute_sql("CREATE SCHEMA away", *(f"ALTER TABLE {table} SET SCHEMA away" for table in TABLES))
    try:
        deployment.wait_for_requests()
        assert "migrate" in check_health().problems[0].fix
    finally:
        execute_sql(*(f"ALTER TABLE away.{table} SET SCHEMA public" for table in TABLES))


def test_disk_full(deployment):
    """Make each write to our tables raise the error that PostgreSQL gives for a full disk."""
    execute_sql(
        "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN RAISE disk_full; END'",
        *(
            f"CREATE TRIGGER full_disk BEFORE INSERT OR UPDATE ON {table} "
            "EXECUTE FUNCTION full_disk()"
            for table in TABLES
        ),
    )
    try:
        deployment.wait_for_requests(25)
    finally:
        execute_sql(*(f"DROP TRIGGER full_disk ON {table}" for table in TABLES))
