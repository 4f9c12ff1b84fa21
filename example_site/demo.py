"""Build a forum, score it in a real Celery worker, train on it, and serve it until Ctrl-C."""

import argparse
import fcntl
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import django
import psutil
from django.conf import settings
from django.core.management import CommandError, call_command
from django.urls import reverse
from tqdm import tqdm

from example_site.celery import app

HOST = "127.0.0.1"
SHUTDOWN_TIMEOUT = 2  # seconds between SIGTERM and SIGKILL


class Demo(ExitStack):
    """Run the demo. Leaving the `with` block stops every process that it started."""

    def __init__(self, data_directory: Path, port: int) -> None:
        super().__init__()
        self.data_directory, self.port = data_directory, port
        self.services: dict[str, subprocess.Popen[bytes]] = {}

    def run(self, history: Path | None) -> None:
        self.reserve_resources()
        print("1/4 Building the forum")
        password = self.create_database(history)
        print("2/4 Scoring it in a Celery worker (the first run downloads a 90 MB encoder)")
        worker_arguments = ["worker", "--beat", "--concurrency=1", "--loglevel=INFO"]
        schedule = f"--schedule={self.data_directory / 'beat.schedule'}"
        self.start_service("worker", "celery", "--app=example_site", *worker_arguments, schedule)
        self.wait_for_scoring()
        print("3/4 Training on its history")
        # Under CPU load, threads that train small models mostly wait for each other.
        train_command = [sys.executable, "-m", "django", "cqa_train"]
        if self.start_process("env", "OMP_NUM_THREADS=1", *train_command).wait():
            raise CommandError("Training failed.")
        self.wait_for_scoring()
        print("4/4 Starting the site")
        self.start_service("site", "django", "runserver", "--noreload", f"{HOST}:{self.port}")
        self.wait_until(self.is_port_open)
        url = f"http://{HOST}:{self.port}"
        print(
            f"\n  Forum            {url}/"
            f"\n  Review queue     {url}{reverse('cqa_moderation:queue')} (also in {url}/admin/)"
            f"\n  REST API         {url}/cqa/api/"
            f"\n  Moderator login  moderator / {password}"
            f"\n\nLogs are in {self.data_directory}."
            " Ctrl-C stops everything; the next run starts afresh.",
            flush=True,
        )
        self.wait_until(lambda: False)

    def reserve_resources(self) -> None:
        """Check the port and lock `data_directory`, so that a conflict fails before any work."""
        try:
            socket.create_server((HOST, self.port)).close()
        except (OSError, OverflowError) as error:
            raise CommandError(f"Cannot serve on port {self.port}: {error}. Set PORT.") from None
        try:
            lock = self.enter_context((self.data_directory / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError("Another demo is running. Stop it, or set DEMO_DIR.") from None

    def create_database(self, history: Path | None) -> str:
        """Recreate the database from `history` or a simulation, and return a login password."""
        from example_site.forum.loading import get_or_create_moderator

        for pattern in ("forum.sqlite3*", "broker.sqlite3*", "beat.schedule*"):
            for file in self.data_directory.glob(pattern):
                file.unlink()
        call_command("migrate", verbosity=0)
        call_command("load_forum", *([history] if history else []))
        moderator, password = get_or_create_moderator(), secrets.token_hex(6)
        moderator.set_password(password)
        moderator.is_staff = True
        moderator.save()
        return password

    def wait_for_scoring(self) -> None:
        """Trigger a sweep, and display progress until the worker has scored every thread."""
        from cqa_insights.insights.health import check_health
        from cqa_insights.models import LedgerThread

        previous_sweep_at = check_health().last_sweep_at
        app.send_task("cqa_insights.sweep")  # as beat will, each minute
        self.wait_until(lambda: check_health().last_sweep_at != previous_sweep_at)
        stages = {"Reading": LedgerThread.Stage.UNREAD, "Scoring": LedgerThread.Stage.UNSCORED}
        for title, stage in stages.items():
            threads = LedgerThread.objects.filter(stage=stage)
            total = threads.count()
            with tqdm(desc=title, total=total, unit=" threads", disable=not total) as progress:
                while count := threads.count():
                    progress.update(total - count - progress.n)
                    for problem in check_health().problems:
                        if problem.code in ("fault", "failing"):
                            log = self.data_directory / "worker.log"
                            raise CommandError(f"{problem.message} See {log}.")
                    self.poll_services()
                progress.update(total - progress.n)

    def start_service(self, name: str, *module: str) -> None:
        log = self.enter_context((self.data_directory / f"{name}.log").open("wb"))
        self.services[name] = self.start_process(sys.executable, "-m", *module, output=log.fileno())

    def start_process(self, *command: str, output: int | None = None) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.callback(stop_process, process)
        return process

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.poll_services()

    def poll_services(self) -> None:
        """Raise `CommandError` if a service has exited. Otherwise sleep until the next poll."""
        for name, process in self.services.items():
            if process.poll() is not None:
                log = (self.data_directory / f"{name}.log").read_text(errors="replace")
                raise CommandError(f"The {name} stopped. Its log ends:\n{log[-2000:]}")
        time.sleep(0.5)

    def is_port_open(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex((HOST, self.port)) == 0


def stop_process(process: subprocess.Popen[bytes]) -> None:
    """Stop `process` and its children. Interrupted work stays queued in the database."""
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        processes = [parent, *parent.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(processes, SHUTDOWN_TIMEOUT)[1]:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()


def set_stop_handler(handler: Callable[..., object]) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, handler)


def raise_interrupt(*args: object) -> None:
    set_stop_handler(lambda *args: None)  # a second Ctrl-C must not abort the shutdown
    raise KeyboardInterrupt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", nargs="?", type=Path, help="a dump or a history file")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "example_site.settings"
    os.environ.setdefault("DEMO_SECRET_KEY", secrets.token_urlsafe())
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spin-waiting slows torch under load
    set_stop_handler(raise_interrupt)
    try:
        django.setup()
        with Demo(settings.DATA_DIR, arguments.port) as demo:
            demo.run(arguments.history and arguments.history.expanduser())
    except KeyboardInterrupt:
        print("\nStopped.")
    except CommandError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
