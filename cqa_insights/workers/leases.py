"""Database locks that expire unless their worker renews them."""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import uuid4

from django.db import DatabaseError, connections
from django.db.models import QuerySet

from cqa_insights.conf import get_config
from cqa_insights.models import Lease
from cqa_insights.models.base import atomic, now

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """This worker's lease expired, and another worker has acquired it."""


class LeaseManager:
    """The leases of one owner. `names` contains those that it has acquired."""

    def __init__(self) -> None:
        self.owner = uuid4().hex
        self.names: set[str] = set()

    @property
    def rows(self) -> QuerySet[Lease]:
        return Lease.objects.filter(owner=self.owner)

    def acquire(self, names: Collection[str]) -> bool:
        """Acquire the free leases in `names`, and return whether all of `names` are now held."""
        if missing := sorted(set(names) - self.names):  # a fixed order prevents deadlocks
            Lease.objects.filter(name__in=missing, until__lt=now()).delete()
            rows = [Lease(name=name, owner=self.owner, until=_compute_expiry()) for name in missing]
            Lease.objects.bulk_create(rows, ignore_conflicts=True)
            self.names |= set(self.rows.values_list("name", flat=True))
        return self.names.issuperset(names)

    def renew(self) -> bool:
        """Extend the leases, and return whether none was lost."""
        return self.rows.update(until=_compute_expiry()) >= len(self.names)

    @contextmanager
    def atomic_write(self) -> Iterator[None]:
        """Open a transaction, or raise `LeaseLost` if a lease has another owner."""
        with atomic():
            if not self.renew():
                raise LeaseLost
            yield


@contextmanager
def acquire_leases(names: Collection[str], cooldown: float = 0) -> Iterator[LeaseManager]:
    """Hold the free leases in `names` during the block, and for `cooldown` seconds after it."""
    leases, stop_event = LeaseManager(), threading.Event()
    leases.acquire(names)
    heartbeat = threading.Thread(target=_run_heartbeat, args=(leases, stop_event), daemon=True)
    heartbeat.start()
    try:
        yield leases
    finally:
        stop_event.set()
        heartbeat.join()
        if cooldown:
            leases.rows.update(until=now() + timedelta(seconds=cooldown))
        else:
            leases.rows.delete()


def get_active_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(until__gte=now())


def _run_heartbeat(leases: LeaseManager, stop_event: threading.Event) -> None:
    while not stop_event.wait(get_config().lease_seconds / 4):
        try:
            leases.renew()
        except DatabaseError as error:
            logger.warning("A lease was not renewed: %r", error)
        finally:
            connections.close_all()


def _compute_expiry() -> datetime:
    return now() + timedelta(seconds=get_config().lease_seconds)
