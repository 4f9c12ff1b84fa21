"""The example forum's forms, in Chromium."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from example_site.forum.models import Answer
from tests.browser.conftest import page_factory as page_factory
from tests.helpers import create_question, create_user

pytestmark = pytest.mark.browser

TEXT = "Prove it for longer, somewhere warm."


def test_a_double_click_posts_once(page_factory):
    question = create_question()
    page = page_factory.open_page(create_user("ben"), question.get_absolute_url())
    page.fill("#id_body", TEXT)

    # A browser sends the second request only if the clicks are timed so. These always overlap.
    statuses = page.locator("form.fields").evaluate("""form => Promise.all([1, 2, 3].map(
        n => fetch(`${form.action}?${n}`, {method: "POST", body: new FormData(form)})
            .then(response => response.status)))""")
    page.get_by_role("button", name="Post your answer").dblclick(delay=30)

    expect(page.get_by_role("heading", name="1 answer", exact=True)).to_be_visible()
    assert (statuses, Answer.objects.count()) == ([200] * 3, 1)


@pytest.mark.parametrize("expired", ["session", "cookies"])
def test_an_expired_session_keeps_the_answer(page_factory, expired, tmp_path):
    question, user = create_question(), create_user("ben")
    user.set_password("secret")
    user.save()
    page = page_factory.open_page(
        user, question.get_absolute_url(), viewport={"width": 375, "height": 667}
    )
    page.fill("#id_body", TEXT)
    Session.objects.all().delete()
    if expired == "cookies":
        page.context.clear_cookies()

    page.get_by_role("button", name="Post your answer").click()
    if expired == "cookies":
        expect(page.locator("#id_body")).to_have_value(TEXT)
        page.screenshot(path=tmp_path / "expired.png")
        page.get_by_role("button", name="Post").click()
    expect(page.get_by_role("status")).to_contain_text("Your text is kept")
    page.fill("#id_username", "ben")
    page.fill("#id_password", "secret")
    page.get_by_role("button", name="Log in").click()

    expect(page.locator("#id_body")).to_have_value(TEXT)
    expect(page.locator("#id_body")).to_be_in_viewport()
    page.get_by_role("button", name="Post your answer").click()
    expect(page.locator("article").last).to_contain_text(TEXT)
    expect(page.locator("#id_body")).to_have_value("")
    page_factory.errors[:] = [error for error in page_factory.errors if "403" not in error]
