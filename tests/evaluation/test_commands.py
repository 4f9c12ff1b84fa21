import json
import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from cqa_insights.history.events import Answer, Question
from cqa_insights.history.jsonl import write_history
from cqa_insights.ml.bundle import Bundle
from example_site.simulation import simulate
from tests.evaluation.factories import at_hour, build_thread

BEFORE_HISTORY = "2000-01-01T00:00:00Z"


@pytest.fixture
def run_command(tmp_path, monkeypatch, tiny_encoder):
    """Return a function that runs a command on `events` in `tmp_path` and returns its stdout."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, events, *options):
        write_history(events, "history.jsonl")
        stdout, args = StringIO(), ["--encoder", tiny_encoder, "--cache", "cache", *options]
        call_command(command, "history.jsonl", *args, stdout=stdout, verbosity=0)
        return stdout.getvalue()

    return run_command


def test_backtest_report_needs_no_options_or_matplotlib(run_command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "cqa_insights.evaluation.rendering.charts", raising=False)
    stdout = run_command("cqa_backtest", simulate(130))
    assert "The queue would have flagged" in stdout
    assert "for the forum's average" in stdout
    html = (tmp_path / "backtest.html").read_text()
    assert "Workload and catch" in html
    assert "src=" not in html
    with pytest.raises(CommandError, match=r"\[study\] extra"):
        run_command("cqa_study", build_thread(0, []))


def test_probes_are_answered_in_order(run_command, tmp_path):
    at = at_hour(3).isoformat()
    probes = [{"question": "q0", "at": at, "task": task} for task in ("ranking", "removal")]
    (tmp_path / "probes").write_text("\n".join(map(json.dumps, probes)))
    options = [
        "--probes",
        "probes",
        "--train-until",
        BEFORE_HISTORY,
        "--out",
        "out",
        "--bundle",
        "b",
    ]
    assert run_command("cqa_backtest", build_thread(0, [1, 5]), *options) == ""
    ranking, removal = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert ranking == {"ranking": ["q0a0"]}
    assert 0 < removal["removal_risk"] < 1
    assert Bundle.from_bytes((tmp_path / "b").read_bytes()).card.heads


def test_study_writes_matching_html_and_json(run_command, tmp_path):
    run_command("cqa_study", simulate(170), "--learn-from", "90", "--out", "custom.html")
    sections = {
        s["title"]: s for s in json.loads((tmp_path / "custom.json").read_text())["sections"]
    }
    skipped = {title for title, section in sections.items() if "skipped" in section}
    assert skipped <= {"Wu: attention", "Wu: the Matthew effect", "Liu: the learning curve"}
    assert len(sections["Wu: the next answer's time"]["figures"][0]["rows"]) == 13
    html = (tmp_path / "custom.html").read_text()
    figures = [figure for section in sections.values() for figure in section.get("figures", ())]
    assert html.count("<img") == sum(figure["type"] == "chart" for figure in figures) > 8
    _, seconds, _, _, accuracy, _ = sections["Ghosh: depth and removal"]["figures"][0]["rows"][0]
    assert seconds > 0
    assert f"{accuracy:.1%}" in html


SPARSE_HISTORIES = {
    "one question": [*build_thread(0, [])],
    "no answers": [event for number in range(70) for event in build_thread(number, [])],
    "one instant": [
        event
        for n in range(60)
        for event in (
            Question(at=at_hour(0), id=f"{n}"),
            Answer(at=at_hour(0), id=f"a{n}", post=f"{n}"),
        )
    ],
}


@pytest.mark.parametrize("events", SPARSE_HISTORIES.values(), ids=SPARSE_HISTORIES)
@pytest.mark.parametrize(("command", "skip_count"), [("cqa_backtest", 3), ("cqa_study", 10)])
def test_sparse_history_skips_sections_with_a_reason(run_command, command, skip_count, events):
    stdout = run_command(command, events)
    assert stdout.count("skipped, as it needs") >= skip_count
    assert "nan" not in stdout


@pytest.mark.parametrize("command", ["cqa_backtest", "cqa_study"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "absent/report.html"], "absent/report.html cannot be written"),
        (["--out", "."], "cannot be written"),
        (["--out", "history.jsonl"], "already reads or writes"),
        (["--encoder", "./absent"], "The encoder ./absent cannot be loaded"),
        (["--cache", "history.jsonl"], "vector cache cannot be opened"),
        (["--train-until", "soon"], "'soon' is not a time"),
        (["--train-until", "2030-01-01T00:00:00Z"], "leaves nothing to test"),
    ],
)
def test_invalid_options_fail_before_training(
    run_command, tmp_path, monkeypatch, command, options, message
):
    monkeypatch.setattr(
        "cqa_insights.evaluation.split.TemporalSplit.from_threads",
        lambda *_: pytest.fail("training started"),
    )
    with pytest.raises(CommandError, match=message):
        run_command(command, build_thread(0, []), *options)
    assert {path.name for path in tmp_path.iterdir()} <= {"history.jsonl", "cache"}
    assert "Why 0?" in (tmp_path / "history.jsonl").read_text()


def test_probes_require_train_until_and_out(run_command):
    with pytest.raises(CommandError, match="--probes needs --train-until and --out"):
        run_command("cqa_backtest", build_thread(0, []), "--probes", "probes")
