"""Measure text extraction on adversarial posts."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context

from benchmarks.bench.probes.process import get_peak_mib
from benchmarks.bench.results import Measurement, check_limit, check_ratio
from benchmarks.bench.testbed import Testbed, measure_medians
from cqa_insights.history.events import Answer
from cqa_insights.history.text import MAX_CHARACTERS, get_display_text

# By name: the format, and the patterns that fill the first and the second half of the post.
CASES = {
    "Unclosed formatting tags": ("html", "<p><b a={}>", "<p>x"),
    "Nested blocks": ("html", "<div><pre>", "</ul>x"),
    "Unclosed comments and attributes": ("html", "<!--<a b='", "<a b="),
    "Unclosed Markdown links": ("markdown", "![[a](", "[ (]("),
    "Nested emphasis": ("markdown", "*_", "_*"),
    "Nested quotes": ("markdown", ">", "a\n"),
    "Empty list items and headings": ("markdown", "-\n", "#\n"),
}


def bench_parsing(testbed: Testbed) -> Iterator[Measurement]:
    for name in CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            megabytes, full_ms, tenth_ms = pool.submit(measure_case, name).result()
        yield check_limit(f"{name}: time", "ms", full_ms, 200)
        yield check_limit(f"{name}: memory", "MB", megabytes, 50)
        yield check_ratio(f"{name}: against a tenth", "ms", full_ms, tenth_ms, maximum=15)


def measure_case(name: str) -> list[float]:
    """Return the growth of peak memory, and the CPU time at the size limit and at a tenth of it."""
    full, tenth = build_post(name, MAX_CHARACTERS), build_post(name, MAX_CHARACTERS // 10)
    before = get_peak_mib()
    times = measure_medians(9, lambda: time_parsing(full), lambda: time_parsing(tenth))
    return [(get_peak_mib() - before) * 1.024**2, *times]


def build_post(name: str, length: int) -> Answer:
    markup, *patterns = CASES[name]
    halves = ("".join(map(pattern.format, range(length)))[: length // 2] for pattern in patterns)
    return Answer(at=datetime.now(UTC), id="a", post="q", body="".join(halves), format=markup)


def time_parsing(post: Answer) -> float:
    started = time.process_time()
    get_display_text(post)  # not cached, unlike `get_plain_text`
    return 1000 * (time.process_time() - started)
