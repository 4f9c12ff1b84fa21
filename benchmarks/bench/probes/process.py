"""Measure time and memory in the current process."""

import re
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, sleep

from django.core.management import call_command


def get_peak_mib() -> float:
    """Read VmHWM, because a child process inherits its parent's peak in `getrusage`."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_call(function: Callable[[], object]) -> float:
    started = perf_counter()
    function()
    return perf_counter() - started


def time_command(name: str) -> float:
    return time_call(lambda: call_command(name, verbosity=0))


def poll_until(condition: Callable[[], bool], interval: float = 0.004) -> None:
    deadline = perf_counter() + 120
    while not condition():
        assert perf_counter() < deadline, "The worker timed out after 120 s."
        sleep(interval)
