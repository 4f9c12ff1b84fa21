"""Measure the latency and throughput of scoring."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.bench.results import Measurement, check_limit, check_ratio
from benchmarks.bench.testbed import AI, ONSTARTUPS, Testbed, measure_medians


def bench_backfill(testbed: Testbed) -> Iterator[Measurement]:
    """Compare syncing, encoding, predicting and storing with the stock encoder alone."""
    for name, history, minimum in (("onstartups", ONSTARTUPS, 4), ("ai", AI, 2.5)):
        site = testbed.load_forum(history, testbed.choose_size(0, 15))
        rate, stock = site("scoring.measure_backfill_rate"), site("scoring.measure_stock_rate")
        yield check_ratio(f"Backfill of {name}", "posts/s", rate, stock, minimum=minimum)


def bench_latency(testbed: Testbed) -> Iterator[Measurement]:
    """Time a question from its save to its stored result, with two worker processes."""
    site = testbed.load_forum(ONSTARTUPS, testbed.choose_size(0, 400))

    def measure_median(trial: Callable[[], float]) -> float:
        return measure_medians(testbed.choose_size(31, 3), lambda: time.sleep(0.3) or trial())[0]

    testbed.start_worker(2, app=False)
    baseline = measure_median(
        partial(testbed.start_site(app=False), "baseline.time_question_to_vector")
    )
    testbed.stop_workers()

    testbed.start_worker(2)
    trial = partial(site, "scoring.time_question_to_insight")
    yield check_ratio("A new question", "ms", measure_median(trial), baseline, maximum=3)

    site("scoring.discover_all_threads")
    site("scoring.send_catch_up", 3600)
    before, loaded = site("scoring.count_pending_threads"), measure_median(trial)
    assert 0 < site("scoring.count_pending_threads") <= before, (
        "The backfill ended before the measurement did."
    )
    yield check_ratio("A new question, during a backfill", "ms", loaded, baseline, maximum=3)


def bench_votes(testbed: Testbed) -> Iterator[Measurement]:
    site = testbed.load_forum(ONSTARTUPS, 50)
    testbed.start_worker(2)
    question = site("forum.create_thread", 0)
    site("scoring.wait_until_idle")
    assert testbed.get_counter("encoded"), "The counters missed the question itself."

    def count_work(count: int) -> list[int]:
        before = {name: testbed.get_counter(name) for name in ("refreshes", "encoded")}
        site("scoring.cast_votes", question, count, count / 100)
        return [testbed.get_counter(name) - initial for name, initial in before.items()]

    one, many = count_work(1), count_work(count := testbed.choose_size(1000, 200))
    workload = f"{count:,} votes in {count // 100} seconds"
    yield check_limit(workload, "refreshes", many[0], 10, one[0])
    yield check_limit(workload, "texts encoded", many[1], 0, one[1])


def bench_long_thread(testbed: Testbed) -> Iterator[Measurement]:
    site = testbed.load_forum(ONSTARTUPS, testbed.choose_size(1000, 100))
    sizes = testbed.choose_size(2000, 200), testbed.choose_size(200, 20)
    threads = [site("forum.create_thread", size) for size in sizes]
    site("process.time_command", "cqa_backfill")
    times = measure_medians(
        testbed.choose_size(9, 3), *(partial(site, "scoring.time_new_answer", t) for t in threads)
    )
    yield check_ratio(
        "One more answer on {:,}, against {:,}".format(*sizes), "ms", *times, maximum=10
    )


def bench_scaling(testbed: Testbed) -> Iterator[Measurement]:
    """Keep a task queued, as the backfill is too short to wait for each minute's sweep."""
    rates = []
    for workers in (2, 1):
        site = testbed.load_forum(ONSTARTUPS, testbed.choose_size(0, 40))
        for _ in range(workers):
            testbed.start_worker()
        started = time.perf_counter()
        site("scoring.discover_all_threads")
        threads = site("scoring.count_pending_threads")
        while site("scoring.count_pending_threads"):
            if not testbed.redis.llen("celery"):
                site("scoring.send_catch_up", 0)
            time.sleep(0.25)
        rates.append(threads / (time.perf_counter() - started))
        testbed.stop_workers()
        testbed.redis.flushall()
    yield check_ratio("Backfill with 2 workers, against 1", "threads/s", *rates, minimum=1.7)
