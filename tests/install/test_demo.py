"""`make demo`, with the real encoder, from its first line to Ctrl-C."""

import os
import re
import signal
import socket
import subprocess

import pytest

from tests.stack import ROOT, find_free_port, is_listening, kill_process_group, wait_until
from tests.test_end_to_end import LEGITIMATE, SPAM
from tests.visitor import SiteClient

pytestmark = pytest.mark.install

BEER = ROOT.parent / "shared" / "dumps" / "beer.7z"


@pytest.fixture
def start_demo(tmp_path):
    processes = []

    def start(port, forum=""):
        environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
        log = tmp_path / f"{len(processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [
                    "make",
                    "--old-file=.venv/demo.installed",
                    "demo",
                    f"PORT={port}",
                    f"FORUM={forum}",
                ],
                cwd=ROOT,
                env=environment | {"DEMO_DIR": str(tmp_path / "demo")},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        processes.append(process)
        return process, log.read_text

    yield start
    for process in processes:
        kill_process_group(process)


def has_process_group_exited(process):
    """Return whether `process` and all its children have exited."""
    process.poll()
    groups = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True)
    return not re.search(rf"^ *{process.pid} +[^Z ]", groups, re.MULTILINE)


@pytest.mark.parametrize(
    "forum",
    ["", pytest.param(BEER, marks=pytest.mark.skipif(not BEER.exists(), reason="no dump"))],
    ids=["simulated", "dump"],
)
def test_the_demo_serves_a_scored_forum_until_it_is_interrupted(start_demo, forum):
    demo, read_output = start_demo(port := find_free_port(), forum)
    wait_until(lambda: "Ctrl-C" in read_output() or demo.poll(), 480, read_output)
    assert "is live" in read_output() or (forum and "live model stays" in read_output())
    name, password = re.search(r"Moderator login +(\w+) / (\w+)", read_output()).groups()
    moderator = SiteClient(re.search(r"http://[\d.:]+", read_output())[0])
    index_page = moderator.submit_form("/login/", username=name, password=password)
    assert ("beer.7z" if forum else "simulated") in index_page
    if not forum:
        for rows in ("queue", "trending", "needs-answer", "overlooked"):
            assert moderator.get_json(f"/cqa/api/{rows}/")["results"], rows
    assert moderator.get_json("/cqa/api/health/")["ok"]

    moderator.submit_form("/ask/", topic=1, **LEGITIMATE)
    page = moderator.path
    wait_until(lambda: "cqa-forecast" in moderator.get(page), 15)
    assert re.search(r"Popularity \d+%.*Risk \d+%", moderator.get(page))
    SiteClient(moderator.base_url).sign_up("seller").submit_form("/ask/", topic=1, **SPAM)
    wait_until(lambda: "keto" in moderator.get("/admin/cqa_insights/reviewitem/"), 15)

    second, read_second_output = start_demo(find_free_port())
    assert second.wait(60)
    assert "Another demo is running" in read_second_output()

    kill_process_group(demo, signal.SIGINT)
    wait_until(lambda: has_process_group_exited(demo), 20)
    assert not is_listening(port)
    assert not re.search("Traceback|Warning|nanobind|triton", read_output())


def test_a_taken_port_or_a_bad_file_is_refused_by_name(start_demo, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        demo, read_output = start_demo(taken.getsockname()[1])
        assert demo.wait(60)
    assert "Set PORT" in read_output()
    (path := tmp_path / "my forum.jsonl").write_text("\n{")
    demo, read_output = start_demo(find_free_port(), path)
    assert demo.wait(60)
    assert "my forum.jsonl, line 2: " in read_output()
    assert "Traceback" not in read_output()
