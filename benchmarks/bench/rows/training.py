"""Measure the time and memory of training."""

from collections.abc import Iterator

from benchmarks.bench.results import Measurement, check_limit, check_ratio
from benchmarks.bench.testbed import LONG_THREADS, ONSTARTUPS, PHYSICS, Testbed


def bench_parpp(testbed: Testbed) -> Iterator[Measurement]:
    site = testbed.start_site()
    for history in (ONSTARTUPS, LONG_THREADS):
        rates = site("point_processes.measure_throughput", history, testbed.choose_size(0, 200))
        for baseline, minimum in (("NHP", 2), ("RMTPP", 0), ("THP", 0)):
            workload = f"PARPP against {baseline}, on {history.parent.name}"
            yield check_ratio(
                workload, "events/s", rates["PARPP"], rates[baseline], minimum=minimum
            )


def bench_training(testbed: Testbed) -> Iterator[Measurement]:
    """Run `cqa_train` in a new process, on a forum that is synced and encoded."""
    full_size = testbed.choose_size(testbed.start_site()("forum.count_questions", PHYSICS), 200)
    times, peaks = [], []
    for questions in (full_size, full_size // 10):
        testbed.load_forum(PHYSICS, questions)("scoring.sync_all_threads")
        trainer = testbed.start_site()
        trainer("scoring.load_model")
        times.append(trainer("process.time_command", "cqa_train"))
        peaks.append(trainer("process.get_peak_mib"))
    yield check_ratio("Training on physics, against its last tenth", "s", *times, maximum=12)
    yield check_limit("Training on physics", "MiB", peaks[0], 2048, peaks[1])


def bench_cron(testbed: Testbed) -> Iterator[Measurement]:
    """Repeat `cqa_run`, in a new process each time, until the forum is scored and trained."""
    posts = testbed.choose_size(20_000, 200)
    forum, peaks = testbed.load_forum(ONSTARTUPS, posts=posts), []
    while not forum("scoring.is_complete"):
        assert len(peaks) < 50, "cqa_run did not finish in 50 runs."
        run = testbed.start_site()
        run("process.time_command", "cqa_run")
        peaks.append(run("process.get_peak_mib"))
        run.pool.shutdown()
    yield check_limit(f"cqa_run on {posts:,} posts", "MiB", max(peaks), 1024)
