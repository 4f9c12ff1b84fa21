"""Run tests on a temporary server: `python -m tests.databases postgresql [pytest's options]`."""

import json
import os
import subprocess
import sys

from tests.servers import MariaDB, PostgreSQL

if __name__ == "__main__":
    name, *options = sys.argv[1:]
    with {"postgresql": PostgreSQL, "mariadb": MariaDB}[name]() as server:
        environment = {**os.environ, "CQA_TEST_DATABASE": json.dumps(server.settings)}
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *options], env=environment))
