"""Celery tasks. Every task is safe to lose, to repeat and to run out of order.

`workers` is imported inside the tasks, so that torch loads in a worker's child, never in its parent
or in the web process.
"""

import time
from typing import Any

from celery import shared_task
from celery._state import connect_on_app_finalize
from celery.signals import celeryd_after_setup
from celery.utils.text import str_to_list

from cqa_insights.broker import routing
from cqa_insights.conf import get_config

TIME_SLICE = 5  # seconds that a task works before it yields the worker to other tasks
SWEEP_INTERVAL = 60
COOLDOWN = 1.2  # minimum seconds between refreshes of a thread

connect_on_app_finalize(routing.install_routes)  # the hook that `shared_task` uses


@shared_task(name="cqa_insights.refresh", ignore_result=True)
def refresh() -> None:
    """Score the threads that have changed."""
    from cqa_insights.workers import scheduler

    if scheduler.run_until_idle(lambda: scheduler.process_changed_batch(COOLDOWN), TIME_SLICE):
        refresh.apply_async(countdown=COOLDOWN)  # for changes during the cooldown


@shared_task(name="cqa_insights.advise", ignore_result=True)
def advise() -> None:
    """Compute the advice for pending drafts."""
    from cqa_insights.workers import scheduler

    scheduler.process_pending_drafts()


@shared_task(name="cqa_insights.catch_up", ignore_result=True)
def catch_up(until: float) -> None:
    """Process due work in time slices until the timestamp `until`, when the next sweep starts."""
    from cqa_insights.workers import scheduler

    slice_end = time.time() + TIME_SLICE
    if scheduler.run_until_idle(lambda: scheduler.process_next_batch(COOLDOWN), TIME_SLICE):
        refresh.apply_async(countdown=COOLDOWN)
        if slice_end <= time.time() < until:
            catch_up.delay(until)


@shared_task(name="cqa_insights.sweep", ignore_result=True)
def sweep() -> None:
    """Run the sweep, and start `catch_up` for the work that it finds."""
    from cqa_insights.workers import sweep

    try:
        sweep.run_sweep()
    finally:
        for _ in range(get_config().backfill_workers):
            catch_up.delay(time.time() + SWEEP_INTERVAL)


@shared_task(
    name="cqa_insights.train",
    ignore_result=True,
    # These replace the site's own limits. Training stops itself before either.
    soft_time_limit=int(get_config().training_seconds) + 600,
    time_limit=int(get_config().training_seconds) + 900,
)
def train() -> None:
    """Train on the ledger, and promote each head that improves."""
    from cqa_insights.workers import training

    training.run_training(training.MIN_NIGHTLY_INTERVAL)


@celeryd_after_setup.connect
def _select_queues(instance: Any, **kwargs: Any) -> None:
    """Make a worker that was started without -Q consume our queues, except those given to -X."""
    app, options = instance.app, instance.options
    for task in () if options.get("queues") else (routing.REFRESH, routing.TRAIN):
        queue = routing.get_queue(app, task)
        is_configured = queue and queue.name in (get_config().queue, get_config().training_queue)
        if is_configured and queue.name not in str_to_list(options.get("exclude_queues") or ""):
            app.amqp.queues.select_add(queue)  # given only a name, it would redefine the queue
