"""Each way to install, in a new site, by running the examples in the README and the docs."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.install.sites import Site, link_large_packages, read_code_blocks
from tests.stack import ROOT, find_free_port, is_listening
from tests.test_end_to_end import LEGITIMATE, SPAM

pytestmark = pytest.mark.install

GUIDE = "docs/installing.md"
OLDEST_VERSIONS = ("django==4.2.*", "djangorestframework==3.14.*", "celery==5.3.6")
PAGE = "qa/templates/qa/question_detail.html"

# Runs a command where only its database, a temporary directory and /dev can be written.
READ_ONLY = """
mount --bind data data
mount -t tmpfs none scratch
mount -o remount,bind,ro "$(findmnt -no TARGET -T .)"
mount -o remount,bind,ro /
cd "$PWD"
if touch written 2>/dev/null; then exit 1; fi
export TMPDIR="$PWD/scratch"
"""


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """Return the sdist, the wheel that is built from it, and the URL of the last commit."""
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", directory, ROOT], check=True)
    (wheel,), (sdist,) = directory.glob("*.whl"), directory.glob("*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture
def create_site(tmp_path, tmp_path_factory):
    sites = []

    def install(*requirements):
        linked_directory = link_large_packages(tmp_path_factory.mktemp("linked_directory"))
        sites.append(Site(tmp_path, linked_directory, *requirements))
        return sites[0]

    yield install
    for site in sites:
        site.stop()


def follow_guide(site):
    site.paste_blocks(read_code_blocks(GUIDE, "2. Describe your forum", "python"))
    site.paste_blocks(read_code_blocks(GUIDE, "4. Show it", "python"))
    site.append_text(PAGE, *read_code_blocks(GUIDE, "4. Show it", "django"))


def assert_pages_show_insights(admin, legitimate_id, spam_id):
    page = admin.get(f"/questions/{legitimate_id}/")
    assert re.search(r"Popularity \d+%", page)
    assert page.count("<p>") == 2
    queue = admin.get("/admin/cqa_insights/reviewitem/")
    assert SPAM["title"] in re.sub("<[^>]+>", "", queue)
    files = set(re.findall(r'"(/static/cqa_insights/[^"]+)"', page + queue))
    assert files
    assert all(admin.get(file) for file in files)


def assert_api_shows_insights(admin, legitimate_id, spam_id):
    first, second = (
        admin.get_json(f"/cqa/api/questions/q{pk}/") for pk in (legitimate_id, spam_id)
    )
    assert first["forecast"]["expected"] > 0
    assert first["risk"] < 0.5 < second["risk"]
    assert "/questions/" in admin.get("/cqa/api/schema/")
    assert "keto" in admin.get("/moderate/")


def test_the_archives_hold_every_file_of_the_package(distributions):
    tracked_files = subprocess.check_output(
        ["git", "ls-files", "cqa_insights"], cwd=ROOT, text=True
    )
    with (
        zipfile.ZipFile(distributions["wheel"]) as wheel,
        tarfile.open(distributions["sdist"]) as sdist,
    ):
        in_wheel = set(wheel.namelist())
        assert in_wheel >= set(tracked_files.split())
        assert {name.partition("/")[2] for name in sdist.getnames()} >= set(tracked_files.split())
    assert all(name.startswith(("cqa_insights/", "django_cqa_insights-")) for name in in_wheel)
    for kind in ("py.typed", ".html", ".css", ".js", ".mo", ".safetensors", "0001_initial.py"):
        assert any(name.endswith(kind) for name in in_wheel), kind


def test_the_readme_alone_is_enough_from_a_git_url(distributions, create_site):
    site = create_site(distributions["git"])
    legitimate_id = site.create_question(LEGITIMATE)
    site.paste_blocks(read_code_blocks("README.md", "Install", "python"))
    site.append_text(PAGE, *read_code_blocks("README.md", "Install", "django"))
    lines = "".join(read_code_blocks("README.md", "Install", "sh")).splitlines()
    site.run("sh", "-ec", "\n".join(line for line in lines if not line.startswith("pip ")))
    spam_id = site.create_question(SPAM)
    assert site.run("python", "manage.py", "cqa_run") == ""  # cron would mail any output
    assert site.run_python("import django; print(django.VERSION >= (6, 1))") == "True"
    assert_pages_show_insights(site.start_admin_session(), legitimate_id, spam_id)


def test_the_sdist_on_the_oldest_django_with_cron_and_no_broker(distributions, create_site):
    site = create_site(distributions["sdist"], *OLDEST_VERSIONS)
    legitimate_id = site.create_question(LEGITIMATE)
    follow_guide(site)
    output = site.run("sh", "-ec", *read_code_blocks(GUIDE, "3. Score what is there", "sh"))
    assert LEGITIMATE["title"] in output
    assert "WARNINGS" not in output
    spam_id = site.create_question(SPAM)
    (line,) = read_code_blocks(GUIDE, "One small server, with cron", "cron")
    command = line.removeprefix("* * * * *").replace("/srv/mysite", str(site.directory))
    assert site.run("sh", "-ec", command) == ""  # cron would mail whatever it output
    assert "torch" not in site.run("python", "-X", "importtime", "manage.py", "cqa_run").split()
    site.run("python", "manage.py", "cqa_status")
    site.run("python", "manage.py", "makemigrations", "--check")
    assert_pages_show_insights(admin := site.start_admin_session(), legitimate_id, spam_id)
    assert_api_shows_insights(admin, legitimate_id, spam_id)


@pytest.mark.skipif(sys.platform != "linux", reason="the read-only disk is a Linux mount")
def test_the_wheel_on_the_newest_django_with_an_offline_read_only_worker(
    distributions, create_site
):
    site, port = create_site(distributions["wheel"], "celery[redis]"), find_free_port()
    site.start_process("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "")
    follow_guide(site)
    site.paste_blocks(
        b.replace("6379", str(port)) for b in read_code_blocks(GUIDE, "Celery", "python")
    )
    for name in ("data", "scratch"):
        (site.directory / name).mkdir()
    shutil.move(site.directory / "db.sqlite3", site.directory / "data")
    site.append_text(
        "mysite/settings.py", 'DATABASES["default"]["NAME"] = BASE_DIR / "data/db.sqlite3"'
    )
    site.run("python", "manage.py", "migrate")

    fetch, worker = (
        block.replace("/srv/encoder", str(site.directory / "encoder"))
        for block in read_code_blocks(GUIDE, "Offline workers with a read-only disk", "sh")
    )
    site.run("sh", "-ec", fetch)
    assert list(site.directory.glob("encoder/**/*.safetensors"))
    site.environment["HF_ENDPOINT"] = (
        f"http://127.0.0.1:{find_free_port()}"  # where nothing answers
    )
    site.wait_until(lambda: is_listening(port))
    site.start_process("unshare", "--mount", "--map-root-user", "sh", "-ec", READ_ONLY + worker)

    legitimate_id, spam_id, admin = (
        site.create_question(LEGITIMATE),
        site.create_question(SPAM),
        site.start_admin_session(),
    )
    site.wait_until(lambda: get_results(admin, "queue"))
    site.wait_until(lambda: [row["answers"] for row in get_results(admin, "questions")] == [2])
    assert_pages_show_insights(admin, legitimate_id, spam_id)
    assert_api_shows_insights(admin, legitimate_id, spam_id)

    # What beat sends each minute and each night.
    for task in ("sweep", "train"):
        site.run("celery", "-A", "mysite", "call", f"cqa_insights.{task}")
    site.wait_until(lambda: admin.get_json("/cqa/api/health/")["last_training_outcome"] == "kept")
    site.run("python", "manage.py", "cqa_status")


def get_results(client, name):
    return client.get_json(f"/cqa/api/{name}/")["results"]
