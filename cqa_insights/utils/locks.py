"""Lock timeouts, which keep a forum's request from blocking on this app's tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

_SET_LOCK_TIMEOUT = "SET LOCAL lock_timeout = '100ms'"
_SET_ASYNC_COMMIT = "SET LOCAL synchronous_commit = off"


def insert_with_lock_timeout(rows: Sequence[Model]) -> None:
    """Insert `rows`, which a database crash may lose. On PostgreSQL this takes one round trip."""
    model, meta = type(rows[0]), rows[0]._meta
    connection = connections[router.db_for_write(model)]
    if connection.in_atomic_block or not _supports_multiple_statements(connection):
        with atomic_with_lock_timeout(model):
            meta.base_manager.bulk_create(rows, batch_size=500)
        return
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    placeholders = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(rows))
    values = [f.get_db_prep_save(getattr(r, f.attname), connection) for r in rows for f in fields]
    with connection.cursor() as cursor:  # statements sent together share a transaction
        insert = f"INSERT INTO {meta.db_table} ({columns}) VALUES {placeholders}"
        cursor.execute(f"{_SET_LOCK_TIMEOUT}; {_SET_ASYNC_COMMIT}; {insert}", values)


@contextmanager
def atomic_with_lock_timeout(model: type[Model]) -> Iterator[None]:
    """Open a transaction on `model`'s database, in which a blocked query raises an error."""
    connection = connections[router.db_for_write(model)]
    is_nested = connection.in_atomic_block
    with _limit_mysql_lock_wait(connection), transaction.atomic(connection.alias):
        if connection.vendor != "postgresql":
            yield
            return
        with connection.cursor() as cursor:
            cursor.execute("SHOW lock_timeout")
            previous_timeout = cursor.fetchone()[0]
            cursor.execute(_SET_LOCK_TIMEOUT)
            yield
            if is_nested:  # the forum's transaction continues
                cursor.execute("SELECT set_config('lock_timeout', %s, true)", [previous_timeout])


@contextmanager
def read_with_lock_timeout(model: type[Model]) -> Iterator[None]:
    """Limit the lock wait of reads from `model`'s database, and protect the outer transaction.

    Only PostgreSQL aborts a transaction when a read fails, so only it needs a savepoint.
    """
    connection = connections[router.db_for_read(model)]
    with _limit_mysql_lock_wait(connection), ExitStack() as stack:
        if connection.vendor == "postgresql" and connection.in_atomic_block:
            stack.enter_context(transaction.atomic(connection.alias))
            # The rollback restores the forum's lock timeout.
            stack.callback(transaction.set_rollback, True, connection.alias)
        if _supports_multiple_statements(connection):
            stack.enter_context(connection.execute_wrapper(_execute_with_lock_timeout))
        yield


def _execute_with_lock_timeout(execute: Callable[..., Any], sql: str, *args: Any) -> Any:
    """Send the timeout and `sql` in one round trip."""
    result = execute(f"{_SET_LOCK_TIMEOUT}; {sql}", *args)
    cursor = args[-1]["cursor"]
    if cursor.description is None:  # psycopg 3 starts at the first result, psycopg2 at the last
        cursor.nextset()
    return result


def _supports_multiple_statements(connection: BaseDatabaseWrapper) -> bool:
    has_server_binding = connection.settings_dict["OPTIONS"].get("server_side_binding")
    return connection.vendor == "postgresql" and not has_server_binding


@contextmanager
def _limit_mysql_lock_wait(connection: BaseDatabaseWrapper) -> Iterator[None]:
    """Set MySQL's lock timeouts to their minimum of one second. Its default is up to a year."""
    if connection.vendor != "mysql" or "cqa_has_lock_timeout" in vars(connection):
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SET @cqa_table_wait = @@lock_wait_timeout, @cqa_row_wait = @@innodb_lock_wait_timeout,"
            " SESSION lock_wait_timeout = 1, SESSION innodb_lock_wait_timeout = 1"
        )
        vars(connection)["cqa_has_lock_timeout"] = True  # so a nested call keeps the saved values
        try:
            yield
        finally:
            del vars(connection)["cqa_has_lock_timeout"]
            cursor.execute(
                "SET SESSION lock_wait_timeout = @cqa_table_wait,"
                " SESSION innodb_lock_wait_timeout = @cqa_row_wait"
            )
