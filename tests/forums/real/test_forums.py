"""The adapters' contract in each real forum, with the built wheel and the default encoder."""

import json
import os
import re
from contextlib import contextmanager

import pytest

from tests.forums.real.environments import HOSTS, SITES, build_wheel, install_forum, run_command
from tests.servers import PostgreSQL

pytestmark = pytest.mark.forums

# One test is skipped for each use of a feature that the forum lacks.
EXPECTED_SKIP_COUNTS = {"askbot": 2, "machina": 6, "misago": 2, "spirit": 3}
PRINT_VERSIONS = "import sys, django; print(*sys.version_info[:2], *django.VERSION[:2])"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@contextmanager
def prepare_site(forum, python, directory):
    """Set up the project or database of the forum's site, and yield its environment variables."""
    if forum == "askbot":
        project = ("--root-directory", directory / "root", "--proj-name", "askbot_project")
        database = ("--db-engine", "sqlite", "--db-name", "db.sqlite3")
        owner = ("--admin-name", "owner", "--admin-email", "owner@example.com")
        setup = (python.with_name("askbot-setup"), "--noinput", "--domain-name", "example.com")
        run_command(*setup, *project, *database, *owner, cwd=directory)
        yield {"PYTHONPATH": str(directory / "root")}
    elif forum == "misago":
        with PostgreSQL() as server:
            yield {"CQA_TEST_DATABASE": json.dumps(server.settings)}
    else:
        yield {}


@pytest.mark.parametrize("forum", HOSTS)
def test_the_adapter_passes_the_contract(forum, wheel, tmp_path, capsys):
    python, host = install_forum(forum, wheel), HOSTS[forum]
    expected_versions = f"{host.python_version}.{host.django_version}".split(".")
    assert run_command(python, "-c", PRINT_VERSIONS).split() == expected_versions
    with prepare_site(forum, python, tmp_path) as site_variables:
        variables = {
            "PYTHONPATH": "",
            "DJANGO_SETTINGS_MODULE": f"{forum}_site.settings",
            **site_variables,
        }
        command = (python, "-m", "django", "test", "--noinput", f"{forum}_site.contract")
        output = run_command(*command, cwd=SITES, env=os.environ | variables)
    summary, result = re.search(r"^(Ran [1-9]\d* tests).*\n\n(OK.*)", output, re.MULTILINE).groups()
    with capsys.disabled():
        print(f"\n{forum}: {summary}, {result}")
    assert result == f"OK (skipped={EXPECTED_SKIP_COUNTS[forum]})"
    assert "cqa_insights.W201" not in output, "The adapter does not list this release as supported."
