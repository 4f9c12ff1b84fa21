"""Temporary PostgreSQL, MariaDB and Redis servers on the loopback address."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.stack import find_free_port, is_listening, kill_process_group, wait_until


class Server:
    user = None  # the account that runs the server if the tests run as root
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.port, self.directory = find_free_port(), Path(tempfile.mkdtemp(prefix="cqa-server-"))
        self.process_options = {
            "cwd": self.directory,
            "user": self.user if os.geteuid() == 0 else None,
        }
        if self.process_options["user"]:
            shutil.chown(self.directory, self.user)
        self.initialize()
        self.start()
        return self

    def __exit__(self, *exc_info):
        kill_process_group(self.process, signal.SIGCONT)
        self.stop()
        shutil.rmtree(self.directory)

    def initialize(self):
        pass

    def is_ready(self):
        return is_listening(self.port)

    def run_command(self, *command):
        return subprocess.run(command, capture_output=True, **self.process_options)

    def start(self):
        log = self.directory / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.build_command(),
                stdout=output,
                stderr=output,
                start_new_session=True,
                **self.process_options,
            )
        wait_until(self.is_ready, get_diagnostics=log.read_text)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class PostgreSQL(Server):
    user = "postgres"
    stop_signal = signal.SIGINT  # fast shutdown, which does not wait for clients

    def find_program(self, name):
        return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name)

    def initialize(self):
        options = ("--username=cqa", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.run_command(self.find_program("initdb"), *options, "data").check_returncode()

    def build_command(self):
        address = ("-h", "127.0.0.1", "-p", str(self.port), "-k", self.directory)
        return [self.find_program("postgres"), "-D", "data", "-F", *address]

    def is_ready(self):
        ping = self.run_command(
            self.find_program("pg_isready"), "-h", "127.0.0.1", "-p", str(self.port)
        )
        return ping.returncode == 0

    @property
    def settings(self):
        address = {"HOST": "127.0.0.1", "PORT": self.port, "USER": "cqa"}
        return {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", **address}


class MariaDB(Server):
    user = "mysql"

    def initialize(self):
        options = ("--no-defaults", f"--datadir={self.directory}/data")
        login = "--auth-root-authentication-method=normal"
        self.run_command("mariadb-install-db", *options, login).check_returncode()

    def build_command(self):
        return [
            shutil.which("mariadbd") or "/usr/sbin/mariadbd",
            *(
                "--no-defaults",
                f"--datadir={self.directory}/data",
                f"--socket={self.directory}/socket",
            ),
            *("--bind-address=127.0.0.1", f"--port={self.port}"),
            *("--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"),
        ]

    @property
    def settings(self):
        address = {"HOST": "127.0.0.1", "PORT": self.port, "USER": "root"}
        options = {"OPTIONS": {"charset": "utf8mb4"}}
        return {"ENGINE": "django.db.backends.mysql", "NAME": "mysql", **address, **options}


class Redis(Server):
    def build_command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"
