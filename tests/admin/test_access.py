import django
import pytest
from django.contrib.auth.models import User
from django.test import Client

from cqa_insights.forums.base import Remit
from cqa_insights.models import ReviewPolicy
from tests.admin.helpers import build_decision_data
from tests.helpers import create_topic, create_user, get_key
from tests.review.fixtures import get_item

PAGE_PATHS = ["", "dashboard/", "settings/", "models/", "log/", "thread/q1/"]
ADMIN_URL = "/admin/cqa_insights/reviewitem/"


def grant_staff(user):
    user.is_staff = True
    user.save()
    return user


def test_both_sites_require_a_moderator(client, forum):
    for page in PAGE_PATHS:
        assert client.get(f"/moderate/{page}").url == f"/login/?next=/moderate/{page}"
        assert client.get(f"{ADMIN_URL}{page}").url.startswith("/admin/login/")
    client.force_login(grant_staff(create_user("editor")))
    for page in PAGE_PATHS:
        for root in ("/moderate/", ADMIN_URL):
            assert (
                client.get(root + page).status_code == client.post(root + page).status_code == 403
            )
    assert ADMIN_URL not in client.get("/admin/").content.decode()


@pytest.mark.skipif(django.VERSION < (5, 1), reason="Django 5.1 added LoginRequiredMiddleware.")
def test_each_site_keeps_its_login_page_under_login_required_middleware(
    client, moderator, settings
):
    middleware = "django.contrib.auth.middleware.LoginRequiredMiddleware"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, middleware]
    assert client.get(ADMIN_URL).url.startswith("/admin/login/")
    assert client.post("/moderate/").url == "/login/?next=/moderate/"
    client.force_login(moderator)
    assert "your last change was not saved" in client.get("/moderate/").content.decode()


def test_moderation_site_exposes_no_other_admin_view(client, moderator):
    client.force_login(moderator)
    assert client.get("/moderate/").status_code == 200
    for path in ("auth/user/", "autocomplete/", "password_change/", "forum/question/", "r/1/1/"):
        assert client.get(f"/moderate/{path}").status_code == 404
    assert client.get("/admin/").status_code == client.get(ADMIN_URL).status_code == 302


def test_default_admin_site_serves_every_page(client, moderator, flag_question):
    question, _ = flag_question()
    client.force_login(grant_staff(moderator))
    assert f'href="{ADMIN_URL}"' in client.get("/admin/").content.decode()
    for page in [*PAGE_PATHS[:-1], f"thread/{get_key(question)}/"]:
        assert f'href="{ADMIN_URL}dashboard/"' in client.get(ADMIN_URL + page).content.decode()


@pytest.mark.parametrize("page", ["", "?state=removed", "dashboard/", "log/"])
def test_topic_moderator_cannot_read_other_topics(client, flag_question, moderator, work, page):
    private_topic = create_topic("secret", is_private=True)
    flag_question(title="A risky question, members only", topic=private_topic)
    private_question, item = flag_question(
        title="A risky question, members only", topic=private_topic
    )
    client.force_login(moderator)
    client.post("/moderate/", build_decision_data(item, "remove"))
    assert get_item(private_question).state == "removed"
    flag_question()
    create_topic("bread").members.add(create_user("baker"))
    client = Client()
    client.force_login(create_user("baker"))
    assert "members only" not in client.get(f"/moderate/{page}").content.decode()
    assert "members only" not in client.get(f"/moderate/?done={item.pk}").content.decode()
    for action in ("claim", "skip", "delete"):
        data = build_decision_data(item, action)
        response = client.post("/moderate/", data, headers={"X-Requested-With": "fetch"})
        assert (response.status_code, b"members only" in response.content) == (200, False)
    assert client.get(f"/moderate/thread/{get_key(private_question)}/").status_code == 404


def test_topic_moderator_cannot_change_settings_or_models(client, flag_question):
    flag_question()
    create_topic("bread").members.add(create_user("baker"))
    client.force_login(create_user("baker"))
    assert client.post("/moderate/settings/", {"action": "save", "paused": "on"}).status_code == 403
    assert client.post("/moderate/models/", {"action": "promote", "version": 1}).status_code == 403
    assert not ReviewPolicy.get_current().paused


def test_topic_moderator_cannot_read_exempt_topics(client, flag_question):
    flag_question()
    ReviewPolicy.objects.update(exempt_topics=["members only"])
    create_topic("bread").members.add(create_user("baker"))
    client.force_login(create_user("baker"))
    assert "members only" not in client.get("/moderate/settings/").content.decode()


def test_superuser_can_configure_with_only_topic_permissions(client, forum, monkeypatch):
    monkeypatch.setattr(forum, "remit", lambda user: Remit(topics=frozenset({"bread"})))
    client.force_login(User.objects.create_superuser("owner"))
    numeric_fields = dict.fromkeys(
        ("per_day", "precision_percent", "sample_percent", "hold_hours"), 5
    )
    client.post("/moderate/settings/", {"action": "save", "strategy": "workload", **numeric_fields})
    assert ReviewPolicy.get_current().strategy == "workload"
    assert "strategy = workload" in client.get("/moderate/log/").content.decode()


def test_decision_requires_a_csrf_token(moderator, flag_question):
    _, item = flag_question()
    client = Client(enforce_csrf_checks=True)
    client.force_login(moderator)
    data = build_decision_data(item, "remove")
    assert client.post("/moderate/", data).status_code == 403
