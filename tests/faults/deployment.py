"""A whole deployment, and the invariants that must hold after a fault."""

import time
from collections import Counter
from contextlib import contextmanager
from threading import Event, Thread

import psycopg
from django.db import connection
from django.db.models import Count

from cqa_insights.broker.publisher import TaskPublisher, get_celery_app
from cqa_insights.history.facts import extract_facts
from cqa_insights.insights.health import check_health
from cqa_insights.models import AuditEntry, ChangeRecord, LedgerEvent, LedgerThread, StoredFact
from tests.faults.traffic import Traffic
from tests.helpers import find_ledger_mismatches
from tests.stack import kill_process_group

MAX_LATENCY = 3  # seconds; an ordinary request takes well under one


class Deployment:
    def __init__(self, stack, postgres, redis):
        self.stack, self.postgres, self.redis = stack, postgres, redis
        self.traffic = Traffic(stack.start_site())
        self.start_worker()
        self.periodic_task = "sweep"
        self.closing = Event()
        self.beat = Thread(target=self._run_beat)
        self.beat.start()
        self.database_outage = (0, 0)
        self.supervised = False

    def start_worker(self):
        self.worker = self.stack.start_worker(concurrency=2)

    def replace_worker(self):
        kill_process_group(self.worker)
        self.start_worker()

    def send_task(self, task, queue=None):
        get_celery_app().send_task(f"cqa_insights.{task}", queue=queue)

    def _run_beat(self):
        """Send `periodic_task` every few seconds, in place of Celery beat."""
        publisher = TaskPublisher()
        while not self.closing.wait(2.5):
            publisher.resume_at = 0
            if task := self.periodic_task:
                publisher.send_task(get_celery_app(), f"cqa_insights.{task}")

    def disable_sweep(self, replacement=None):
        """Stop the sweep, which would mask lost change records, and send task `replacement`."""
        self.wait_until(lambda: check_health().last_sweep_at and not check_health().backfill)
        self.periodic_task = replacement

    def close(self):
        self.closing.set()
        self.beat.join()

    def wait_until(self, condition, timeout=90):
        def check_condition():
            if self.supervised and self.worker.poll() is not None:
                self.replace_worker()
            return condition()

        return self.stack.wait_until(check_condition, timeout)

    def wait_for_requests(self, count=15):
        """Wait until `count` more requests have completed."""
        expected_count = len(self.traffic.requests) + count
        self.wait_until(lambda: len(self.traffic.requests) >= expected_count or self.traffic.errors)

    @contextmanager
    def hold_locks(self, statement, *values):
        """Hold the locks of `statement`. Yield a function that tests if they block a query."""
        with psycopg.connect(**connection.get_connection_params()) as lock_connection:
            lock_connection.execute("SET lock_timeout = '200ms'")  # retry instead of deadlocking
            lock_connection.commit()

            def acquire_locks():
                try:
                    return lock_connection.execute(statement, values or None)
                except psycopg.errors.LockNotAvailable:
                    lock_connection.rollback()

            self.wait_until(acquire_locks)
            blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"

            def is_blocking():
                with connection.cursor() as cursor:
                    cursor.execute(blocked, [lock_connection.info.backend_pid])
                    return cursor.fetchone()

            yield is_blocking
            lock_connection.rollback()

    def assert_converges(self):
        self.wait_for_requests(5)
        self.traffic.stop()
        down, up = self.database_outage
        for request in self.traffic.requests:
            overlaps_outage = request.end >= down and request.start <= up
            assert overlaps_outage or request.status in (200, 302), (
                request,
                self.stack.read_logs(),
            )
            assert overlaps_outage or request.end - request.start < MAX_LATENCY, request

        def find_pending_work():
            unfinished = LedgerThread.objects.exclude(stage=LedgerThread.Stage.DONE, failures=0)
            return (
                list(ChangeRecord.objects.all()[:5])
                or list(unfinished.values()[:5])
                or find_ledger_mismatches()
            )

        # A second check could see a later sweep's work in progress, so only a timeout fails.
        try:
            self.wait_until(lambda: time.sleep(0.4) or not find_pending_work())
        except AssertionError as error:
            error.add_note(f"Pending: {find_pending_work()}")
            raise
        self._assert_no_duplicates()

    def _assert_no_duplicates(self):
        post_events = LedgerEvent.objects.filter(type__in=["question", "answer"]).values("post")
        assert not post_events.annotate(times=Count("pk")).filter(times__gt=1)
        threads = LedgerEvent.objects.load_threads(LedgerThread.objects.values("key"))
        facts = {key: len(list(extract_facts(thread))) for key, thread in threads.items()}
        assert Counter(StoredFact.objects.values_list("thread", flat=True)) == facts
        # A removal in the forum's own pages is logged too, without an action.
        audited = AuditEntry.objects.filter(event__in=["approve", "remove"]).exclude(action="")
        assert Counter(audited.values_list("item", flat=True)) == Counter(self.traffic.decided_ids)
