"""Runs a job on leased threads, and isolates each thread that fails or kills its worker."""

import logging
from collections.abc import Callable, Sequence
from datetime import timedelta

from django.db import InterfaceError, OperationalError
from django.db.models import F

from cqa_insights.models import LedgerThread
from cqa_insights.models.base import now
from cqa_insights.models.operations import format_error
from cqa_insights.sync import ThreadLocked
from cqa_insights.workers.leases import LeaseLost, LeaseManager, acquire_leases

logger = logging.getLogger(__name__)

Job = Callable[[Sequence[str], LeaseManager], None]

MAX_RETRY_DELAY = 900  # seconds
WORKER_DIED_ERROR = "The worker died on this thread. It may have run out of memory."


def run_batch(job: Job, keys: Sequence[str], cooldown: float = 0) -> None:
    """Run `job` on the `keys` that can be leased, and keep the leases `cooldown` seconds longer."""
    with acquire_leases(keys, cooldown) as leases:
        keys = [key for key in keys if key in leases.names]
        rows = [LedgerThread(key=key) for key in sorted(keys)]
        LedgerThread.objects.bulk_create(rows, ignore_conflicts=True)
        failed = LedgerThread.objects.filter(key__in=keys, failures__gt=0)
        isolated_keys = set(failed.values_list("key", flat=True))
        try:
            group = [key for key in keys if key not in isolated_keys]
            if group and not _run_group(job, group, leases):
                isolated_keys.update(group)
            for key in keys:
                if key in isolated_keys:
                    _run_isolated(job, key, leases)
        except LeaseLost:
            logger.warning("Another worker has taken over these threads: %s", keys)


def _run_group(job: Job, keys: Sequence[str], leases: LeaseManager) -> bool:
    """Return whether `job` succeeded. A failure is recorded first, in case the worker is killed."""
    threads = LedgerThread.objects.filter(key__in=keys)
    threads.update(failures=F("failures") + 1)
    try:
        job(keys, leases)
    except (LeaseLost, OperationalError, InterfaceError):
        raise  # not caused by these threads
    except Exception:
        return False
    threads.update(failures=0)
    return True


def _run_isolated(job: Job, key: str, leases: LeaseManager) -> None:
    """Run `job` on one thread, with exponential backoff if it fails."""
    thread = LedgerThread.objects.filter(key=key)
    failures = thread.get().failures + 1
    delay = timedelta(seconds=min(2 ** min(failures - 1, 20), MAX_RETRY_DELAY))
    presumed_error = WORKER_DIED_ERROR if failures > 3 else ""
    thread.update(failures=failures, retry_at=now() + delay, error=presumed_error)
    try:
        job([key], leases)
    except LeaseLost:
        raise
    except ThreadLocked:
        thread.update(error="")
    except Exception as error:
        logger.exception("Thread %s cannot be scored.", key)
        thread.update(retry_at=now() + delay, error=format_error(error))
    else:
        thread.update(failures=0, retry_at=None, error="")
