"""Start fresh servers for one row, and site processes that use them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import psycopg
import redis

from tests.servers import PostgreSQL, Redis
from tests.stack import ROOT, kill_process_group, wait_until

SHARED = ROOT.parent / "shared"
ONSTARTUPS = SHARED / "cases/onstartups/history.jsonl.gz"
PHYSICS = SHARED / "cases/physics/history.jsonl.gz"
LONG_THREADS = SHARED / "cases/long-threads/history.jsonl.gz"
AI = SHARED / "dumps/ai.7z"

THREADS = 2  # for a process that runs alone


class Site:
    """A process with the example site set up. Call it with a probe's name to run it there."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.pool = ProcessPoolExecutor(1, get_context("spawn"), _setup_django, (environment,))

    def __call__(self, probe: str, *arguments: Any) -> Any:
        return self.pool.submit(_run_probe, probe, *arguments).result()


class Testbed:
    def __init__(self, small: bool, stack: ExitStack) -> None:
        self.small, self.stack = small, stack
        self.postgres = stack.enter_context(PostgreSQL())
        self.broker = stack.enter_context(Redis())
        self.redis = redis.Redis.from_url(self.broker.url)
        self.database = ""
        self.workers: list[subprocess.Popen[bytes]] = []
        stack.callback(self.stop_workers)

    def choose_size(self, full: int, small: int) -> int:
        return small if self.small else full

    def load_forum(self, history: Path, questions: int = 0, posts: int = 0) -> Site:
        """Load `history`, or its newest `questions` or `posts`, into a new current database."""
        self.create_database()
        site = self.start_site()
        site("forum.load_history", history, questions, posts)
        return site

    def create_database(self) -> None:
        self.database += "x"
        dsn = f"host=127.0.0.1 port={self.postgres.port} user=cqa dbname=postgres"
        with psycopg.connect(dsn, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.database}")

    def build_environment(self, app: bool = True, tags: str = ".*", threads: int = THREADS) -> dict:
        """Return a site's environment. `tags` is a regex for the template tags to keep."""
        return {
            "DJANGO_SETTINGS_MODULE": "benchmarks.bench.settings",
            "BENCH_DATABASE": json.dumps({**self.postgres.settings, "NAME": self.database}),
            "BENCH_APP": "yes" if app else "",
            "BENCH_TAGS": tags if app else "",
            "DEMO_BROKER_URL": self.broker.url,
            "OMP_NUM_THREADS": str(self.choose_size(threads, 1)),
            "PYTHONWARNINGS": "ignore:You're running the worker with superuser",
            "TQDM_DISABLE": "1",
        }

    def start_site(self, **options: Any) -> Site:
        site = Site(self.build_environment(**options))
        self.stack.callback(site.pool.shutdown)
        return site

    def start_worker(self, concurrency: int = 1, app: bool = True) -> None:
        """Start a prefork worker with single-threaded children, and wait for their models."""
        ready = self.get_counter("warm") + concurrency
        command = [sys.executable, "-m", "celery", "-A", "benchmarks.bench.worker", "-q", "worker"]
        command += [f"--concurrency={concurrency}", f"--hostname=worker{len(self.workers)}"]
        command += ["--without-mingle", "--without-gossip", "--without-heartbeat"]
        environment = os.environ | self.build_environment(app, threads=1)
        worker = subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True)
        self.workers.append(worker)
        wait_until(lambda: self.get_counter("warm") == ready, 300)

    def stop_workers(self) -> None:
        while self.workers:
            kill_process_group(self.workers.pop())

    def get_counter(self, name: str) -> int:
        """Return the workers' counter `name`."""
        return int(self.redis.get(f"bench:{name}") or 0)


@contextmanager
def open_testbed(small: bool) -> Iterator[Testbed]:
    with ExitStack() as stack:
        yield Testbed(small, stack)


def measure_medians(rounds: int, *trials: Callable[[], float]) -> list[float]:
    """Return each trial's median. `trials` are interleaved, so that load affects all equally."""
    samples = [[trial() for trial in trials] for _ in range(rounds + 1)]
    return [
        median(values) for values in zip(*samples[1:], strict=True)
    ]  # the first round is a warm-up


def _setup_django(environment: dict[str, str]) -> None:
    import django

    os.environ.update(environment)
    django.setup()


def _run_probe(probe: str, *arguments: Any) -> Any:
    module, name = probe.split(".")
    return getattr(import_module(f"benchmarks.bench.probes.{module}"), name)(*arguments)
