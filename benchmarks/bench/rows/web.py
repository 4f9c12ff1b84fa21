"""Measure the overhead on the forum's requests and the moderators' pages."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from benchmarks.bench.results import Measurement, check_difference, check_ratio
from benchmarks.bench.testbed import ONSTARTUPS, ROOT, Site, Testbed, measure_medians

SAVES = {"Ask": "post_question", "Answer": "post_answer", "Vote": "post_vote"}
LISTS = {
    "Queue": "cqa_moderation:queue",
    "Dashboard": "cqa_moderation:dashboard",
    **{
        f"API {name}": f"cqa_api:{name}"
        for name in ("queue", "questions", "trending", "needs_answer", "overlooked")
    },
}


def bench_saving(testbed: Testbed) -> Iterator[Measurement]:
    """Time saves without a worker, which would compete with the request for the CPU."""
    testbed.load_forum(ONSTARTUPS, 300)
    sites = testbed.start_site(), testbed.start_site(app=False)
    for broker in ("up", "down"):
        if broker == "down":
            testbed.broker.stop()
        for name, request in SAVES.items():
            workload = f"{name}, broker {broker}"
            yield check_ratio(workload, "ms", *_time_requests(testbed, sites, request), maximum=1.1)
            statements, baseline = (site("requests.capture_statements", request) for site in sites)
            yield check_difference(
                workload, "writes", _count_writes(statements), _count_writes(baseline), maximum=1
            )
    testbed.broker.start()


def bench_pages(testbed: Testbed) -> Iterator[Measurement]:
    """Compare the site's pages with only the named template tags and with none."""
    forum = testbed.load_forum(ONSTARTUPS, 100)
    thread = forum("forum.create_thread", 200)
    forum("process.time_command", "cqa_backfill")
    baseline = testbed.start_site(tags="")
    for workload, tags, page, marker in (
        ("50 questions", "prefetch|popularity|forecast|risk", ["forum:newest"], "cqa-forecast"),
        ("200 ranked answers", "ranked|overlooked", ["forum:question", thread], "<article"),
    ):
        sites = testbed.start_site(tags=tags), baseline
        assert sites[0]("requests.count_occurrences", marker, "anonymous", *page)
        for role in ("anonymous", "member", "moderator"):
            request = ("get_page", role, *page)
            yield check_ratio(
                f"{workload}, {role}", "ms", *_time_requests(testbed, sites, *request), maximum=1.15
            )
            yield check_difference(
                f"{workload}, {role}", "queries", *_count_queries(sites, *request), maximum=3
            )


def bench_startup(testbed: Testbed) -> Iterator[Measurement]:
    """Time a new interpreter until it has served the front page with all its tags."""
    testbed.load_forum(ONSTARTUPS, 100)("process.time_command", "cqa_backfill")
    peaks = {}
    # As after `pip install`, only the first start compiles the source.
    cache = testbed.stack.enter_context(TemporaryDirectory())
    bytecode_options = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}

    def time_startup(app: bool) -> float:
        command, started = [sys.executable, "-m", "benchmarks.bench.first_page"], perf_counter()
        environment = os.environ | testbed.build_environment(app) | bytecode_options
        output = subprocess.check_output(command, cwd=ROOT, env=environment)
        peaks[app] = float(output) * 1.024**2
        return 1000 * (perf_counter() - started)

    times = measure_medians(
        testbed.choose_size(21, 3), partial(time_startup, True), partial(time_startup, False)
    )
    yield check_ratio("Start-up", "ms", *times, maximum=1.15)
    yield check_difference("Memory", "MB", peaks[True], peaks[False], maximum=15)


def bench_lists(testbed: Testbed) -> Iterator[Measurement]:
    sites = []
    for factor in (testbed.choose_size(400, 25), 1):
        sites.append(site := testbed.load_forum(ONSTARTUPS, testbed.choose_size(1000, 40)))
        site("process.time_command", "cqa_backfill")
        site("replication.queue_all_questions")
        site("replication.replicate_rows", factor)
    for workload, name in LISTS.items():
        request = ("get_page", "moderator", name)
        yield check_ratio(
            workload, "ms", *_time_requests(testbed, sites, *request, rounds=15), maximum=2
        )
        yield check_difference(workload, "queries", *_count_queries(sites, *request), maximum=0)


def _time_requests(testbed: Testbed, sites: Any, *request: Any, rounds: int = 100) -> list[float]:
    trials = (partial(site, "requests.time_request", *request) for site in sites)
    return measure_medians(testbed.choose_size(rounds, 7), *trials)


def _count_queries(sites: list[Site] | tuple[Site, ...], *request: Any) -> list[int]:
    return [len(site("requests.capture_statements", *request)) for site in sites]


def _count_writes(statements: list[str]) -> int:
    return sum(bool(re.search(r"(^|; )(INSERT|UPDATE|DELETE) ", sql)) for sql in statements)
