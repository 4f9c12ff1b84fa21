"""A database that version 1 (commit 238d1d8) wrote migrates without loss. See `v1/record.py`."""

import json
from datetime import timedelta

from django.apps import apps
from django.core.management import call_command
from django.utils.html import strip_tags

from cqa_insights.history.labels import get_label
from cqa_insights.models import LedgerEvent, LedgerPost, QuestionInsight, ReviewItem
from cqa_insights.workers import scheduler, sweep
from example_site.forum.models import Question
from tests.helpers import create_moderator
from tests.upgrade.conftest import migrate_to_v1, parse_row

# Each later migration that renames or drops a table or a column adds it here.
RENAMED_MODELS = {"Hint": "ChangeRecord", "Marker": "Checkpoint"}
RENAMED_FIELDS = {
    "ReviewItem.run": "cluster",
    "ReviewItem.changes": "lock_version",
    "ReviewItem.signature": "simhash",
    "ReviewPolicy.aim": "strategy",
    "ReviewPolicy.percent_real": "precision_percent",
}
DROPPED_FIELDS = {
    "AnswerInsight.merit",
    "AuditEntry.revision",
    "LedgerPost.is_question",  # replaced by `kind`
    "QuestionInsight.answer_chance",
    "QuestionInsight.expected_answers",
}


def assert_contains(actual, expected):
    """Assert equality, except that `actual` may have more keys at any depth."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def assert_rows_are_unchanged(v1):
    for label, rows in v1.tables.items():
        app_label, name = label.split(".")
        if app_label != "cqa_insights":
            continue
        model = apps.get_model(app_label, RENAMED_MODELS.get(name, name))
        stored = {row[model._meta.pk.attname]: row for row in model._base_manager.values()}
        assert len(stored) == len(rows), label
        assert rows or name in ("Draft", "Lease"), f"The recording has no {label}"
        for row in rows:
            retained = {
                RENAMED_FIELDS.get(f"{name}.{column}", column): value
                for column, value in row.items()
                if f"{name}.{column}" not in DROPPED_FIELDS
            }
            expected = parse_row(model, retained)
            actual = stored[expected[model._meta.pk.attname]]
            assert {column: actual[column] for column in expected} == expected, label


def assert_new_columns_are_filled():
    """Assert that the data migration agrees with the application's rules."""
    threads = LedgerEvent.objects.load_threads(LedgerPost.objects.values("thread"))
    for post in LedgerPost.objects.all():
        thread = threads[post.thread_id]
        assert post.kind == thread.states[post.key].post.kind
        assert post.label == get_label(thread, post.key)


def assert_migrations_are_reversible():
    expected = set(LedgerPost.objects.filter(kind="question").values_list("pk"))
    try:
        posts = migrate_to_v1().get_model("cqa_insights.LedgerPost").objects
        assert set(posts.filter(is_question=True).values_list("pk")) == expected
    finally:
        call_command("migrate", verbosity=0)


def assert_output_is_unchanged(v1, client, tmp_path):
    for route, expected in v1.api.items():
        assert expected["results"], route
        assert_contains(client.get(f"/cqa/api/{route}").json(), expected)
    for state, title in [("", "keto pills"), ("approved", "gummies"), ("removed", "helpline")]:
        assert title in read_page(client, f"?state={state}")
    assert "Undid a decision" in read_page(client, "log/")
    assert "Better than the model before" in read_page(client, "models/")
    assert 'value="12"' in client.get("/moderate/settings/").content.decode()
    assert read_page(client, "dashboard/")

    call_command("cqa_export", path := tmp_path / "history.jsonl", include_private=True)
    assert [json.loads(line) for line in path.read_text().splitlines()] == v1.history


def assert_work_continues(v1, client):
    def get_question(name):
        return Question.objects.filter(pk=v1.posts[name].removeprefix("q")).first()

    removed = client.get("/cqa/api/queue/?state=removed").json()["results"]
    [item] = [item for item in removed if item["post"] == v1.posts["removed"]]
    undo = {"items": [{"id": item["id"], "decision": item["decision"]}]}
    assert client.post("/cqa/api/queue/undo/", undo, "application/json").json()["conflicts"] == []
    assert get_question("removed").deleted_at is None
    assert get_question("pending")
    assert get_question("held").deleted_at

    event_ids = set(LedgerEvent.objects.values_list("pk", flat=True))
    v1.clock.shift(timedelta(hours=13))
    run_worker()

    assert get_question("pending") is None
    assert get_question("held").deleted_at is None
    open_posts = set(ReviewItem.objects.filter(state="open").values_list("post", flat=True))
    assert open_posts >= {v1.posts[name] for name in ("open", "edited", "removed", "held")}
    assert v1.posts["approved"] not in open_posts
    assert QuestionInsight.objects.get(pk=v1.posts["unscored"]).version == 1
    assert LedgerPost.objects.get(pk=v1.posts["erased"]).body == ""
    assert event_ids <= set(LedgerEvent.objects.values_list("pk", flat=True))


def read_page(client, path):
    response = client.get(f"/moderate/{path}")
    assert response.status_code == 200
    return strip_tags(response.content.decode())


def run_worker():
    sweep.run_sweep()
    scheduler.run_until_idle(scheduler.process_next_batch)


def test_version_1_database_migrates_without_loss(v1, client, tmp_path):
    """One test, because loading and migrating the database takes most of the time."""
    assert_rows_are_unchanged(v1)
    assert_new_columns_are_filled()
    client.force_login(create_moderator())
    assert_output_is_unchanged(v1, client, tmp_path)
    assert_work_continues(v1, client)
    assert_migrations_are_reversible()
