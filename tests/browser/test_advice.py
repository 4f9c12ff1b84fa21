import pytest
from django.utils import timezone
from playwright.sync_api import expect

from cqa_insights.models import Draft, QuestionInsight
from tests.browser.conftest import page_factory as page_factory
from tests.helpers import create_question, create_user

pytestmark = pytest.mark.browser

TITLE = "Why is my <b>sourdough</b> so dense?"
PHONE_VIEWPORT = {"width": 375, "height": 667}
READY_ADVICE = {"state": "ready", "similar": [], "suggestions": [{"message": "Add detail"}]}


def test_the_ask_page_shows_advice_from_a_real_worker(stack, page_factory, tmp_path):
    earlier = create_question(TITLE, closed_at=timezone.now(), close_reason="duplicate")
    stack.start_worker()
    page = page_factory.open_page(create_user("newcomer"), earlier.get_absolute_url())
    page.get_by_role("button", name="Vote up").click()  # the site then sends the worker a task
    stack.wait_until(QuestionInsight.objects.exists)
    page.goto("/ask/")
    advice = page.locator(".cqa-advice")

    page.fill("#id_title", TITLE)
    page.fill("#id_body", earlier.body)
    expect(advice.get_by_role("link")).to_have_text(TITLE)
    expect(advice.get_by_role("listitem").first).to_contain_text("Closed")
    expect(advice).to_contain_text("Add detail")
    page.screenshot(path=tmp_path / "desktop.png")

    page.goto("/topics/")
    page.go_back()
    expect(advice.get_by_role("link")).to_have_text(TITLE)

    page.set_viewport_size(PHONE_VIEWPORT)
    page.fill("#id_body", earlier.body * 4)
    expect(advice).not_to_contain_text("Add detail")
    expect(advice).to_be_in_viewport(ratio=1)
    assert not Draft.objects.exists()

    page = page_factory.open_page(create_user("newcomer"), "/ask/", viewport=PHONE_VIEWPORT)
    page.fill("#id_title", TITLE)
    page.fill("#id_body", earlier.body)
    expect(page.locator(".cqa-advice").get_by_role("link")).to_be_in_viewport(ratio=1)
    expect(page.locator("#id_body")).to_be_in_viewport()
    page.screenshot(path=tmp_path / "phone.png")


def test_typing_with_a_pause_after_each_word_is_never_throttled(page_factory):
    page = page_factory.open_page(create_user("newcomer"), "/ask/")
    page.fill("#id_title", TITLE)
    for _ in range(25):  # each pause is the shortest that sends a draft
        with page.expect_response("**/advice/") as request_info:
            page.locator("#id_body").press_sequentially("word ")
        assert request_info.value.status == 200


def test_the_script_retries_after_a_429_without_further_typing(page_factory):
    page = page_factory.open_page(create_user("newcomer"), "/ask/")
    responses = iter([{"status": 429, "headers": {"Retry-After": "1"}}, {"json": READY_ADVICE}])
    page.route("**/advice/", lambda route: route.fulfill(**next(responses)))

    page.fill("#id_title", TITLE)

    expect(page.locator(".cqa-advice")).to_contain_text("Add detail")
    assert "429" in page_factory.errors.pop()
