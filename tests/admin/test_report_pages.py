from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from cqa_insights.models import (
    AuditEntry,
    Checkpoint,
    ModelVersion,
    ReviewItem,
    ReviewPolicy,
    versions,
)
from cqa_insights.review import accuracy, digest
from tests.admin.helpers import get_texts, parse_page
from tests.helpers import create_answer, create_question, get_key
from tests.review.fixtures import decide_item, undo_item
from tests.review.test_accuracy import create_scores
from tests.review.test_holds import store_high_risk_precision

pytestmark = pytest.mark.usefixtures("log_in_moderator")

SETTINGS_DATA = {"strategy": "default", "per_day": 20, "precision_percent": 50, "sample_percent": 2}
SETTINGS_DATA |= {"hold_hours": 24, "action": "save"}


def test_stopped_worker_is_reported_with_its_fix(client, work):
    work()
    assert "All is well" in client.get("/moderate/dashboard/").content.decode()
    Checkpoint.objects.filter(name=Checkpoint.SWEPT).update(at=timezone.now() - timedelta(hours=2))
    for page in ("", "dashboard/"):
        (notice,) = get_texts(parse_page(client.get(f"/moderate/{page}")), ".notice.danger")
        assert "Start a Celery worker" in notice


def test_dashboard_counts_match_the_database(client, flag_question, moderator):
    items = [flag_question(title=f"Question {n}")[1] for n in range(4)]
    for item, action in zip(items, ("approve", "remove", "close"), strict=False):
        decide_item(moderator, item, action)
    undo_item(moderator, items[2])
    page = parse_page(client.get("/moderate/dashboard/"))
    bars = [tooltip.split(" · ")[1] for tooltip in get_texts(page, "path.bar title")]
    assert bars == ["Removed: 1", "Approved: 1", "Waiting: 2"]
    assert get_texts(page, ".tile dd")[0] == str(ReviewItem.objects.filter(state="open").count())


@pytest.mark.parametrize("is_live", [True, False])
def test_charts_require_a_minimum_sample_size(client, is_live):
    create_scores(15, 0.9, True, ("risk", "removed"), live=is_live)
    create_scores(100, 0.01, live=is_live)
    accuracy.update_report()
    page = parse_page(client.get("/moderate/dashboard/"))
    assert f"This chart needs {5 if is_live else 20} more removals." in get_texts(
        page, ".placeholder"
    )
    create_scores(5, 0.9, True, ("risk", "removed"), live=is_live)
    accuracy.update_report()
    page = parse_page(client.get("/moderate/dashboard/"))
    assert "Predicted 90%, came to 100% (posts: 20)" in get_texts(page, "circle title")
    assert ("replayed" in page.text()) == (not is_live)


def test_thread_page_plots_answers_forecast_and_influence(client, work):
    question = create_question()
    create_answer(question), create_answer(question, "Use more water.", "other")
    work()
    page = parse_page(client.get(f"/moderate/thread/{get_key(question)}/"))
    assert len(page.css(".chart circle")) == len(page.css("meter")) == 2
    assert page.css("path.band")
    assert 0 < sum(float(meter.attributes["value"]) for meter in page.css("meter")) <= 1.001


def test_preview_saves_nothing_and_save_is_logged(client):
    for day in range(10):  # at one timestamp, they would count as a flood
        create_scores(2, 0.8, True, days=day + 0.9)
        create_scores(2, 0.4, days=day + 0.9)
        create_scores(6, 0.1, days=day + 0.9)
    data = SETTINGS_DATA | {"strategy": "precision"}
    page = parse_page(client.post("/moderate/settings/", data | {"action": "preview"}))
    assert get_texts(page, "#preview dd") == ["4.0from 40% risk", "50%of 40", "20of 20"]
    assert ReviewPolicy.get_current().strategy == "default"
    client.post("/moderate/settings/", data)
    assert ReviewPolicy.get_current().threshold == 0.4
    assert AuditEntry.objects.get().note == "strategy = precision, sample_percent = 2"


def test_invalid_settings_report_field_errors(client):
    data = SETTINGS_DATA | {"per_day": "many", "exempt_topics": "braed"}
    errors = get_texts(parse_page(client.post("/moderate/settings/", data)), "[role=alert]")
    assert errors == [
        "Posts to review a day: Enter a whole number.",
        "Exempt topics: No question has the topic “braed”.",
    ]


def test_holds_require_sufficient_precision(client):
    for removed_count, expected in ((80, False), (99, True)):
        store_high_risk_precision(removed_count, 100)
        client.post("/moderate/settings/", SETTINGS_DATA | {"hold": "on"})
        assert ReviewPolicy.get_current().hold == expected


def test_digest_subscribe_and_unsubscribe(client, moderator):
    for action in ("subscribe", "unsubscribe"):
        client.post("/moderate/settings/", {"action": action})
        assert digest.is_subscribed(moderator) == (action == "subscribe")


def test_promote_and_roll_back_are_logged(client, flag_question):
    flag_question()
    card = msgspec.to_builtins(versions.get_live_card())
    version = ModelVersion.objects.create(card_data=card, weights=b"")

    def submit_action(action):
        data = {"action": action, "version": version.pk}
        return get_texts(
            parse_page(client.post("/moderate/models/", data, follow=True)), "#notices"
        )

    assert submit_action("promote") == [f"Model {version.pk} is now live."]
    assert submit_action("roll_back") == ["Starter model is now live."]
    assert submit_action("roll_back") == [f"{version} is not live."]
    log = get_texts(parse_page(client.get("/moderate/log/")), "tbody .chip")
    assert log == ["Rolled back a model", "Promoted a model"]


@pytest.mark.parametrize("use_tz", [True, False])
def test_geometry_and_ids_ignore_the_locale(client, flag_question, settings, use_tz):
    question, _ = flag_question()
    ReviewItem.objects.update(id=12345)
    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR, settings.USE_TZ = "de", True, use_tz
    assert parse_page(client.get("/moderate/")).css_first(".row").id == "row-12345"
    for path in ("dashboard/", f"thread/{get_key(question)}/"):
        lines = parse_page(client.get(f"/moderate/{path}")).css("line.grid")
        assert [line.attributes["y1"] for line in lines[:2]] == ["100.00%", "75.00%"]
