"""Decisions in Chromium. The tests share one browser and one site, which runs in this process."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from django.contrib.sessions.models import Session
from django.utils.csp import CSP
from playwright.sync_api import expect
from pytest_django.live_server_helper import LiveServer

from cqa_insights.forums.base import Action
from cqa_insights.models import AuditEntry, ReviewItem
from tests.browser.conftest import PageFactory, assert_accessible, launch_chromium, press_key
from tests.helpers import create_moderator, create_question
from tests.review.fixtures import SPAM, decide_item, edit_post, flag_question, forum, get_item

__all__ = ["flag_question", "forum"]

pytestmark = pytest.mark.browser

with_and_without_javascript = pytest.mark.parametrize("javascript", [True, False])
PHONE = {"viewport": {"width": 340, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page_factory(browser, live_server, forum):
    page_factory = PageFactory(browser, live_server.url)
    yield page_factory
    for context in browser.contexts:
        context.close()
    assert page_factory.errors == []


@pytest.fixture
def open_queue(page_factory):
    def open_page(javascript=True, path="", name="mod", **options):
        return page_factory.open_page(
            create_moderator(name), f"/moderate/{path}", java_script_enabled=javascript, **options
        )

    return open_page


@pytest.fixture
def spam_cluster(forum, work):
    """Flag a cluster of three posts, and return them by title."""
    posts = {
        name: create_question(name, name, body=f"{SPAM} risk=90")
        for name in ("one", "two", "three")
    }
    work()
    return SimpleNamespace(**posts)


@pytest.fixture
def questions(forum, work):
    """Flag three unrelated questions, which the queue lists in this order."""
    posts = [
        create_question(f"Post {index}", f"a{index}", body=f"risk={80 - index}")
        for index in range(3)
    ]
    work()
    return posts


def get_titles(state):
    return set(ReviewItem.objects.filter(state=state).values_list("title", flat=True))


def get_checkbox(page, title):
    return page.get_by_label(f"Include “{title}”")


def click_button(page, name, scope=".card"):
    page.locator(scope).get_by_role("button", name=name).first.click()


def expect_notice(page, text):
    expect(page.locator("#notices")).to_contain_text(text)


@with_and_without_javascript
def test_unchecked_post_survives_claim_conflict_and_reload(open_queue, spam_cluster, javascript):
    page = open_queue(javascript)
    get_checkbox(page, "two").uncheck()
    click_button(page, "Claim")
    expect_notice(page, "Claimed: 3 posts")
    expect(get_checkbox(page, "two")).not_to_be_checked()
    for post in (spam_cluster.one, spam_cluster.three):
        edit_post(post, f"{SPAM} Hurry. risk=90")
    click_button(page, "Remove")
    expect_notice(page, "was edited after you read it")
    expect(get_checkbox(page, "two")).not_to_be_checked()
    page.reload()
    click_button(page, "Remove")
    expect_notice(page, "Removed: 2 posts")
    assert get_titles("removed") == {"one", "three"}
    click_button(page, "Remove")
    expect_notice(page, "No post is ticked")
    assert get_titles("open") == {"two"}


def test_checkbox_survives_a_reload_and_a_update_that_was_pending(open_queue, spam_cluster):
    page = open_queue()
    with page.expect_response(lambda response: response.status == 204):
        get_checkbox(page, "two").uncheck()
    page.reload()
    expect(get_checkbox(page, "two")).not_to_be_checked()
    page.evaluate("""() => {
        document.querySelector("[value=claim]").click();
        document.querySelector("[aria-label='Include “three”']").click();
    }""")
    expect_notice(page, "Claimed")
    press_key(page, "r")
    expect_notice(page, "Removed: 1 post")
    assert get_titles("removed") == {"one"}


@with_and_without_javascript
def test_bulk_action_keeps_its_selection_and_covers_only_checked_posts(
    open_queue, spam_cluster, questions, javascript
):
    page = open_queue(javascript)
    get_checkbox(page, "two").uncheck()
    for title in ("one", "Post 1"):
        page.get_by_label(f"Select “{title}”").check()
    click_button(page, "Claim")
    expect_notice(page, "Claimed")
    expect(page.locator(".row-select:checked")).to_have_count(2)
    click_button(page, "Remove", "#bulk")
    expect_notice(page, "Removed: 3 posts")
    assert get_titles("removed") == {"one", "three", "Post 1"}
    expect(page.locator(".row-select:checked")).to_have_count(0)


def test_undo_key_reverses_only_the_last_decision_in_a_cluster(open_queue, spam_cluster):
    page = open_queue()
    get_checkbox(page, "two").uncheck()
    press_key(page, "r")
    expect_notice(page, "Removed: 2 posts")
    get_checkbox(page, "two").check()
    press_key(page, "r")
    expect_notice(page, "Removed: 1 post")
    page.keyboard.press("u")
    expect_notice(page, "Undone: 1 post")
    assert get_titles("removed") == {"one", "three"}


def test_undo_key_never_reverses_a_colleagues_decision(open_queue, questions):
    page = open_queue()
    press_key(page, "a")
    expect_notice(page, "Approved: 1 post")
    decide_item(create_moderator("ana"), get_item(questions[1]), "remove")
    press_key(page, "a")
    expect_notice(page, "Removed by ana")
    page.keyboard.type("kuu")  # the colleague's line has the focus
    expect_notice(page, "Undone: 1 post")
    page.goto("/moderate/?state=removed")
    page.keyboard.press("u")
    expect(page.locator(".locked")).to_have_count(0)
    assert (get_titles("removed"), get_titles("approved")) == ({"Post 1"}, set())


@pytest.mark.parametrize("gesture", ["immediate", "after_update", "auto_repeat"])
def test_repeated_key_is_one_decision(open_queue, questions, gesture):
    page = open_queue()
    send_key = page.keyboard.down if gesture == "auto_repeat" else page.keyboard.press
    if gesture != "auto_repeat":
        page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=1))
    send_key("r")
    if gesture != "immediate":
        expect(page.locator(".resolved")).to_have_count(1)
    if gesture == "auto_repeat":
        expect(page.locator(".locked")).to_have_count(0)
    send_key("r")
    if gesture != "auto_repeat":
        page.clock.resume()
    expect_notice(page, "Removed: 1 post")
    expect(page.locator(".locked")).to_have_count(0)
    assert get_titles("removed") == {"Post 0"}


@with_and_without_javascript
def test_double_tap_is_one_decision(open_queue, questions, javascript):
    page = open_queue(javascript, viewport={"width": 340, "height": 1800}, has_touch=True)
    # Stop the CSS or the script clock, so that the lock's duration does not race with this test.
    devtools = page.context.new_cdp_session(page)
    devtools.send("Animation.enable")
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
    if javascript:
        page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=1))
    page.locator(".card [value=remove]").first.tap()
    page.wait_for_selector(".resolved")
    page.wait_for_load_state()
    box = page.locator(".card [value=remove]").first.bounding_box()
    page.touchscreen.tap(box["x"] + 10, box["y"] + 10)  # as if the next button had moved there
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 1})
    if javascript:
        page.clock.resume()
    click_button(page, "Claim")
    expect_notice(page, "Claimed")
    assert get_titles("removed") == {"Post 0"}


@with_and_without_javascript
def test_bulk_reason_does_not_carry_over(open_queue, questions, javascript):
    page = open_queue(javascript)
    page.get_by_label("Select “Post 0”").check()
    page.fill("#bulk .reason", "Advertising")
    click_button(page, "Remove", "#bulk")
    expect_notice(page, "Removed")
    page.get_by_label("Select “Post 1”").check()
    click_button(page, "Close", "#bulk")
    expect_notice(page, "Closed")
    assert [get_item(post).reason for post in questions[:2]] == ["Advertising", ""]


@with_and_without_javascript
def test_conflict_shows_every_change_since_the_revision_read(
    open_queue, flag_question, work, javascript
):
    question, _ = flag_question(body="Please fix my loaf. risk=80")
    edit_post(question, "Please help my loaf. risk=80")
    work()
    page = open_queue(javascript)
    for body in ("Please buy my loaf.", "Please buy my loaf. ![](http://ads.example/a.png)"):
        edit_post(question, f"{body} risk=5")
        work()
    click_button(page, "Approve")
    expect_notice(page, "was edited after you read it")
    expect(page.locator("del")).to_have_text(["help", "risk=80"])
    expect(page.locator("ins")).to_contain_text(["buy", "http://ads.example/a.png"])


@with_and_without_javascript
def test_irreversible_action_requires_selection_and_confirmation(
    open_queue, spam_cluster, forum, monkeypatch, javascript
):
    monkeypatch.setattr(forum, "actions", lambda: [Action("delete", "Delete", "delete", False)])
    page = open_queue(javascript)
    expect(page.locator("[name=item]:checked")).to_have_count(0)
    get_checkbox(page, "one").check()
    if javascript:
        page.keyboard.press("r")
        expect(page.get_by_role("button", name="Cancel")).to_be_focused()
        assert_accessible(page)
        page.keyboard.press("r")
        page.keyboard.press("Enter")
    else:
        click_button(page, "Delete")
        page.get_by_role("link", name="Cancel").click()
    click_button(page, "Delete")
    expect(page.locator("#confirm-form li:visible")).to_have_count(1)
    assert not AuditEntry.objects.exists()
    click_button(page, "Confirm", "#confirm-form")
    expect_notice(page, "Removed: 1 post")
    assert get_titles("removed") == {"one"}
    page.goto("/moderate/log/")
    page.get_by_text("Text of the deleted post").click()
    expect(page.locator(".log .text")).to_contain_text(SPAM, use_inner_text=True)


def test_confirmation_does_not_preselect_a_cluster(open_queue, spam_cluster):
    page = open_queue()
    click_button(page, "Delete for good")
    expect(page.locator("#confirm-form [name=item]:not(:checked)")).to_have_count(3)
    click_button(page, "Tick all", "#confirm-form")
    get_checkbox(page.locator("#confirm-form"), "two").uncheck()
    click_button(page, "Confirm", "#confirm-form")
    expect_notice(page, "Removed: 2 posts")
    assert get_titles("open") == {"two"}
    expect(get_checkbox(page.locator("#queue"), "two")).not_to_be_checked()


@with_and_without_javascript
def test_expired_session_is_reported(open_queue, questions, javascript):
    page = open_queue(javascript)
    Session.objects.all().delete()
    click_button(page, "Remove")
    expect(page.get_by_text("Your session")).to_contain_text("not saved")
    if javascript:
        page.get_by_role("link", name="Sign in again").click()
    page.wait_for_url("**/login/?next=/moderate/")
    assert not get_titles("removed")


@pytest.mark.parametrize("allows_fetch", [True, False])
def test_pages_work_under_a_nonce_only_policy(
    open_queue, page_factory, questions, settings, request, allows_fetch
):
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    settings.SECURE_CSP = {
        "default-src": [CSP.NONCE],
        "img-src": [CSP.SELF],
        "connect-src": [CSP.SELF if allows_fetch else CSP.NONE],
    }
    server = LiveServer("localhost")  # the shared server has already loaded its middleware
    request.addfinalizer(server.stop)
    page_factory.base_url = server.url
    page = open_queue()
    assert "default-src 'nonce-" in page.reload().headers["content-security-policy"]
    expect(page.locator(".card").first).to_have_css("display", "grid")
    page.keyboard.press("r")
    expect_notice(page, "Removed: 1 post")
    assert ("done=" in page.url) != allows_fetch
    page.wait_for_load_state()
    page.keyboard.press("u")
    expect_notice(page, "Undone: 1 post")
    for path in ("dashboard/", "settings/", "models/", "log/"):
        page.goto(f"/moderate/{path}")
    if not allows_fetch:  # Chromium logs each blocked fetch
        page_factory.errors[:] = [error for error in page_factory.errors if "connect" not in error]


@pytest.mark.parametrize("language", ["en", "de"])
def test_tabs_and_log_fit_on_a_phone(open_queue, questions, settings, language):
    settings.LANGUAGE_CODE = language
    decide_item(create_moderator("m" * 60), get_item(questions[0]), "remove", "r" * 100)
    for path in ("", "log/"):
        overflowing = open_queue(path=path, **PHONE).evaluate("""() =>
            [...document.querySelectorAll("nav a, td, .filters > *, .card")]
                .filter((element) => element.getBoundingClientRect().right > 340)
                .map((element) => element.outerHTML)
        """)
        assert overflowing == []
