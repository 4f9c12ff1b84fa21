import base64
import subprocess
import sys

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from cqa_insights.api import urls
from cqa_insights.models import AuditEntry, Checkpoint, ModelVersion, versions
from example_site.forum import pages
from tests.api.helpers import API, collect_pages, post_json
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
)
from tests.insights.factories import (
    create_answer_insight,
    create_question_insight,
    create_review_item,
)

pytestmark = pytest.mark.django_db

PUBLIC_ROUTES = {"index", "schema", "questions", "trending", "needs_answer", "overlooked"}
PUBLIC_ROUTES |= {"question", "answers", "similar"}


@pytest.fixture
def moderator_client(client):
    client.force_login(create_moderator())
    return client


@pytest.mark.parametrize("name", urls.ROUTES)
def test_only_public_routes_allow_unprivileged_callers(client, name):
    question = create_question_insight(
        create_question(), similar=[[get_key(create_question_insight(create_question())), 0.9]]
    )
    create_answer_insight(create_answer(question), 0, overlooked=True)
    route = urls.ROUTES[name][0].replace("<str:key>", get_key(question)).replace("<int:id>", "1")
    url = API + route.replace("<uuid:id>", "00000000-0000-0000-0000-000000000000")

    for is_authenticated in (False, True):
        if is_authenticated:
            client.force_login(question.author)
        response = client.get(url)
        if name in PUBLIC_ROUTES:
            assert response.status_code == 200
            assert name == "schema" or b"risk" not in response.content
            assert "no-store" in response["Cache-Control"]
        elif not (is_authenticated and name in ("advice", "draft")):
            assert (response.status_code, client.post(url).status_code) == (403, 403)


def test_question_detail_has_a_daily_forecast(moderator_client):
    question = create_question_insight(create_question(), popularity=0.72, risk=0.13)

    data = moderator_client.get(f"{API}questions/{get_key(question)}/?hours=72").json()

    assert (data["popularity"], data["risk"]) == (0.72, 0.13)
    assert data["url"] == question.get_absolute_url()
    assert [day["hours"] for day in data["by_day"]] == [24, 48, 72]
    assert data["by_day"][0]["expected"] == pytest.approx(3.64, abs=0.01)
    assert data["forecast"]["expected"] == pytest.approx(4, abs=0.03)


def test_hidden_unscored_and_unknown_questions_are_indistinguishable(client):
    hidden = create_question_insight(create_question(topic=create_topic("staff", is_private=True)))
    visible = create_question_insight(create_question())
    others = [get_key(hidden), get_key(create_question()), "q999", "qx", "q%00", "a1"]

    for suffix in ("", "answers/", "similar/"):
        responses = [client.get(f"{API}questions/{other}/{suffix}") for other in others]
        assert {(r.status_code, r.content) for r in responses} == {(404, responses[0].content)}
    assert collect_pages(client, "questions/?key=" + "&key=".join([*others, get_key(visible)])) == [
        get_key(visible)
    ]


def test_every_list_paginates_in_order(moderator_client):
    questions = [
        create_question_insight(create_question(), popularity)
        for popularity in (0.1, 0.5, 0.3, 0.5, 0.4)
    ]
    answers = [
        create_answer_insight(create_answer(questions[0]), rank, overlooked=True)
        for rank in (2, 0, 1)
    ]
    items = [
        create_review_item(question, risk)
        for question, risk in zip(questions, (0.6, 0.9, 0.6, 0.6, 1), strict=True)
    ]

    def get_keys(rows, *indices):
        return [get_key(rows[index]) for index in indices]

    assert collect_pages(moderator_client, "questions/?limit=2") == get_keys(
        questions, 4, 3, 2, 1, 0
    )
    assert collect_pages(moderator_client, "needs-answer/?limit=2")[2:] == get_keys(
        questions, 4, 2, 0
    )
    assert collect_pages(moderator_client, "overlooked/?limit=1") == get_keys(answers, 2, 1, 0)
    assert collect_pages(
        moderator_client, f"questions/{get_key(questions[0])}/answers/?limit=2"
    ) == get_keys(answers, 1, 2, 0)
    assert collect_pages(moderator_client, "queue/?limit=2", "id") == [
        items[i].pk for i in (4, 1, 0, 2, 3)
    ]
    assert (
        collect_pages(moderator_client, "queue/?topic=cake")
        == collect_pages(moderator_client, "queue/?reason=links")
        == []
    )

    foreign_cursor_url = (
        moderator_client.get(f"{API}trending/?limit=1")
        .json()["next"]
        .replace("trending", "overlooked")
    )
    assert moderator_client.get(foreign_cursor_url).status_code == 404


@pytest.mark.parametrize("path", ["questions/", "trending/", "overlooked/", "queue/"])
def test_a_longer_page_costs_no_more_queries(moderator_client, path):
    for _ in range(6):
        question = create_question_insight(create_question())
        create_answer_insight(create_answer(question), 0, overlooked=True)
        create_review_item(question)

    def count_queries(limit):
        with CaptureQueriesContext(connection) as queries:
            assert (
                len(moderator_client.get(API + path, {"limit": limit}).json()["results"]) == limit
            )
        return len(queries)

    assert count_queries(1) == count_queries(6)


def test_claim_decide_and_undo(moderator_client):
    question = create_question_insight(create_question())
    item = moderator_client.get(f"{API}queue/{create_review_item(question).pk}/").json()
    assert item["reasons"][0]["message"] == "Reads like advertising"
    assert [action["name"] for action in item["actions"]] == ["approve", "remove", "close"]
    ids = {"items": [item["id"]]}
    decision = {"items": [item, {"id": 999, "revision": ""}], "action": "remove"}
    other = Client()
    other.force_login(create_moderator("other"))

    def get_conflict_codes(client, path, body):
        return sorted(
            conflict["code"] for conflict in post_json(client, path, body).json()["conflicts"]
        )

    assert get_conflict_codes(other, "queue/claim/", ids) == []
    assert get_conflict_codes(moderator_client, "queue/decide/", decision) == ["claimed", "missing"]
    assert get_conflict_codes(other, "queue/release/", ids) == []
    assert get_conflict_codes(moderator_client, "queue/decide/", decision) == ["missing"]
    question.refresh_from_db()
    assert question.deleted_at

    assert get_conflict_codes(moderator_client, "queue/undo/", {"items": [item]}) == ["decided"]
    current = {"items": [moderator_client.get(f"{API}queue/{item['id']}/").json()]}
    assert post_json(moderator_client, "queue/undo/", current).json()["done"][0]["state"] == "open"
    question.refresh_from_db()
    assert not question.deleted_at


def test_promote_and_roll_back(moderator_client):
    old, new = (ModelVersion.objects.create(card_data={}, weights=b"") for _ in range(2))

    assert post_json(moderator_client, f"models/{old.pk}/promote/").json()["live"]
    assert post_json(moderator_client, f"models/{new.pk}/promote/").json()["live"]
    assert collect_pages(moderator_client, "models/?limit=1", "live") == [True, False]
    assert [
        post_json(moderator_client, f"models/{new.pk}/roll-back/").status_code for _ in range(2)
    ] == [200, 409]
    assert versions.get_live_version() == old
    assert AuditEntry.objects.count() == 3


def test_a_monitor_reads_health_with_the_token(client, configure):
    def get_status(token):
        return client.get(f"{API}health/", headers={"X-Health-Token": token}).status_code

    assert get_status("") == 403
    configure(HEALTH_TOKEN="sesame")
    assert (get_status("wrong"), get_status("sesame")) == (403, 503)
    Checkpoint.objects.set_value(Checkpoint.SWEPT)
    assert get_status("sesame") == 200


def test_basic_authentication_applies_only_if_configured(client, settings):
    user = create_moderator()
    user.set_password("secret")
    user.save()
    headers = {"Authorization": "Basic " + base64.b64encode(b"mod:secret").decode()}
    assert client.get(f"{API}queue/", headers=headers).status_code == 403

    basic = ["rest_framework.authentication.BasicAuthentication"]
    settings.REST_FRAMEWORK = {
        "DEFAULT_AUTHENTICATION_CLASSES": basic,
        "UNAUTHENTICATED_USER": None,
    }
    assert client.get(f"{API}queue/", headers=headers).status_code == 200
    assert client.get(f"{API}queue/").status_code == 401
    assert client.get(f"{API}trending/").status_code == 200


def test_a_session_needs_its_csrf_token():
    client = Client(enforce_csrf_checks=True)
    client.force_login(create_moderator())
    assert "CSRF" in post_json(client, "queue/undo/", {"items": []}).json()["detail"]


def test_throttles(client, configure):
    configure(API_PER_MINUTE=2, ADVICE_PER_MINUTE=1)
    assert [client.get(reverse("cqa_api:trending")).status_code for _ in "abc"] == [200, 200, 429]
    client.force_login(create_user("asker"))
    assert [post_json(client, "advice/").status_code for _ in "ab"] == [200, 429]


@pytest.mark.parametrize(
    ("body", "status"),
    [("[" * 100_000, 400), ("{", 400), (b"\xff", 400), ("null", 400), (" " * 300_000, 413)],
    ids=["nested", "truncated", "binary", "null", "large"],
)
def test_an_invalid_body_is_rejected(moderator_client, body, status):
    assert post_json(moderator_client, "queue/decide/", body).status_code == status


def test_the_site_loads_no_drf_until_the_api_is_called():
    script = (
        "import sys, django; django.setup();"
        "from django.template import engines; engines.all();"
        "from django.urls import reverse; reverse('cqa_api:index');"
        "print({'rest_framework', 'drf_spectacular', 'numpy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_forwarded_address_counts_only_behind_configured_proxies(client, configure, settings):
    configure(API_PER_MINUTE=1)

    def get_statuses(*addresses):
        headers = ({"X-Forwarded-For": address} for address in addresses)
        return [client.get(f"{API}trending/", headers=each).status_code for each in headers]

    assert get_statuses("192.0.2.1", "192.0.2.2") == [200, 429]
    settings.REST_FRAMEWORK = {"NUM_PROXIES": 1}
    assert get_statuses("192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.2") == [200, 200, 429]


@pytest.fixture
def login_middleware(settings):
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]


def test_the_api_applies_its_own_permissions_under_the_login_middleware(
    client, settings, configure, login_middleware
):
    configure(HEALTH_TOKEN="sesame")
    Checkpoint.objects.set_value(Checkpoint.SWEPT)
    assert client.get("/").status_code == 302
    assert client.get(f"{API}health/", headers={"X-Health-Token": "sesame"}).status_code == 200
    statuses = [client.get(API + path).status_code for path in ("schema/", "queue/", "unknown/")]
    assert statuses == [200, 403, 404]

    user = create_moderator()
    user.set_password("secret")
    user.save()
    basic = ["rest_framework.authentication.BasicAuthentication"]
    settings.REST_FRAMEWORK = {"DEFAULT_AUTHENTICATION_CLASSES": basic}
    headers = {"Authorization": "Basic " + base64.b64encode(b"mod:secret").decode()}
    assert client.get(f"{API}queue/", headers=headers).status_code == 200


def test_the_api_gives_anonymous_callers_no_post_whose_page_requires_a_login(
    client, monkeypatch, login_middleware
):
    question = create_question_insight(create_question())
    assert collect_pages(client, "questions/") == []
    assert client.get(f"{API}questions/{get_key(question)}/").status_code == 404

    with monkeypatch.context() as patch:
        patch.setattr(pages.question_detail, "login_required", False, raising=False)
        assert collect_pages(client, "questions/") == [get_key(question)]

    client.force_login(create_user("reader"))
    assert collect_pages(client, "questions/") == [get_key(question)]
