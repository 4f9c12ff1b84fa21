"""Real processes on the test's database: the example site, Celery workers and commands."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

ROOT = Path(__file__).parent.parent


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout=90, get_diagnostics=str):
    """Poll `condition` for up to `timeout` seconds, and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"Timed out after {timeout} seconds.\n{get_diagnostics()}"
        )
        time.sleep(0.1)
    return value


def kill_process_group(process, signal_number=signal.SIGKILL):
    """Signal `process`, which was started with `start_new_session`, and all its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal_number)
    if signal_number == signal.SIGKILL:
        process.wait()


class Stack:
    """Starts and stops processes. Each gets the settings in effect when it starts."""

    def __init__(self, log_directory):
        self.log_directory = log_directory
        self.processes = []
        self.environment = {}

    def start_python(self, *arguments):
        """Run Python with `arguments`. The process's `log` is the path of its output."""
        database = {k: v for k, v in connection.settings_dict.items() if k != "TEST"}
        environment = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "CQA_TEST_DATABASE": json.dumps(database),
            "CQA_TEST_BROKER": settings.CELERY_BROKER_URL or "",
            "CQA_TEST_INSIGHTS": json.dumps(settings.CQA_INSIGHTS),
            "PYTHONUNBUFFERED": "1",
            **self.environment,
        }
        log = self.log_directory / f"{len(self.processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=ROOT,
                env=environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def start_command(self, *arguments):
        return self.start_python("-m", "django", *arguments)

    def start_site(self):
        """Serve the example site, and return its base URL."""
        port = find_free_port()
        self.start_command("runserver", f"127.0.0.1:{port}", "--noreload")
        self.wait_until(lambda: is_listening(port))
        return f"http://127.0.0.1:{port}"

    def start_worker(self, *arguments, concurrency=1):
        """Start a prefork worker without -Q, as a site would."""
        worker = self.start_python(
            *("-m", "celery", "-A", "example_site", "worker", "--loglevel=INFO"),
            *("--without-mingle", "--without-gossip", "--without-heartbeat"),
            f"--concurrency={concurrency}",
            f"--hostname=worker{len(self.processes)}",
            *arguments,
        )
        self.wait_until(lambda: " ready." in worker.log.read_text())
        return worker

    def wait_until(self, condition, timeout=90):
        return wait_until(condition, timeout, self.read_logs)

    def read_logs(self):
        return "\n".join(f"--- {p.args[1:]}\n{p.log.read_text()[-2500:]}" for p in self.processes)

    def stop(self):
        for process in self.processes:
            kill_process_group(process)
