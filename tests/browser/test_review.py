import re

import pytest
from playwright.sync_api import expect

from cqa_insights.models import (
    AuditEntry,
    ChangeRecord,
    Checkpoint,
    LedgerPost,
    ReviewItem,
    ReviewPolicy,
)
from cqa_insights.review import accuracy
from example_site.forum.models import Question
from tests.admin.helpers import QUEUE_URL
from tests.browser.conftest import assert_accessible, press_key
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
)
from tests.review.test_accuracy import create_scores

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
PILLS = (
    "Buy cheap weight loss pills online! This natural supplement burns fat fast with no side "
    "effects. Order now and get a free trial at http://best-keto-pills.example/buy-now"
)
SUPPORT = (
    "Call our toll free customer support number +1-800-555-0199 now for instant help with your "
    "printer. Our experts offer the best service 24/7. Visit http://printer-helpline.example/call"
)
CASINO = (
    "Play at the best online casino and win real money today! Claim your free bonus now, click "
    "here to visit our official website http://lucky-casino.example/bonus"
)


@pytest.fixture
def wait_for_worker(stack, page_factory):
    """Start a worker, and return a function that waits until no change record is left."""
    ReviewPolicy.objects.create(sample_percent=0)
    Checkpoint.objects.get_install_time()
    stack.start_worker()
    return lambda: stack.wait_until(lambda: not ChangeRecord.objects.exists())


def get_removed_titles():
    return set(Question.objects.exclude(deleted_at=None).values_list("title", flat=True))


def test_ask_flag_review_by_keyboard_and_undo(page_factory, wait_for_worker):
    create_topic()
    asker = page_factory.open_page(create_user(MARKUP), "/ask/")
    asker.fill("main [name=title]", f"Best keto pills {MARKUP}")
    asker.fill("main [name=body]", PILLS)
    asker.select_option("main [name=topic]", label="bread")
    asker.get_by_role("button", name="Post your question").click()
    asker.wait_for_url(re.compile("/questions/"))
    create_question("Printer support", "second", body=SUPPORT)
    create_question("Online casino", "third", body=CASINO)
    create_question()
    wait_for_worker()
    titles = [item.title for item in ReviewItem.objects.all()]
    assert len(titles) == 3

    page = page_factory.open_page(create_moderator(), QUEUE_URL)
    expect(page.locator(".card h2")).to_have_text(titles)
    expect(page.locator("mark").first).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("r")  # while the dialog is open, keys decide nothing
    page.keyboard.press("Escape")

    resolutions = page.locator(".resolved .chip")
    page.keyboard.type("espam")
    page.keyboard.press("Enter")  # nor does Enter, in the reason
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    expect(resolutions).to_have_text(["Removed by mod"])
    expect(page.locator(".row").nth(1)).to_be_focused()
    press_key(page, "s")
    expect(resolutions).to_have_text(["Removed by mod", "Skipped"])
    press_key(page, "a")
    expect(resolutions).to_have_text(["Removed by mod", "Skipped", "Approved by mod"])
    expect(page.locator("#pending-count")).to_have_text("1")
    assert_accessible(page)
    wait_for_worker()
    assert get_removed_titles() == {titles[0]}
    assert LedgerPost.objects.exclude(removed_at=None).get().title == titles[0]
    log = AuditEntry.objects.order_by("pk").values_list("action", "note")
    assert list(log) == [("remove", "spam"), ("approve", "")]

    page.keyboard.type("uuu")
    expect(page.locator(".card h2")).to_have_text(titles)
    wait_for_worker()
    assert not get_removed_titles()
    assert not LedgerPost.objects.exclude(removed_at=None, approved=False).exists()

    page.keyboard.type("xjx")
    expect(page.locator("#bulk output")).to_have_text("2")
    assert page.locator(".row").first.bounding_box()["width"] > 1000  # the bar takes no column
    assert_accessible(page)
    press_key(page, "r")
    expect(resolutions).to_have_count(2)
    assert get_removed_titles() == set(titles[:2])


def test_concurrent_moderators_and_a_spam_cluster(page_factory, wait_for_worker):
    create_question("Printer support", "second", body=SUPPORT)
    for name in ("one", "two", "three"):
        create_question(f"Keto pills {name}", name, body=PILLS)
    wait_for_worker()
    ana, ben = (
        page_factory.open_page(create_moderator(name), QUEUE_URL) for name in ("ana", "ben")
    )

    def locate_row(page, text):
        return page.locator(".row", has=page.locator("h2, .resolved", has_text=text))

    locate_row(ana, "Keto").get_by_role("button", name="Claim").click()
    expect(locate_row(ana, "Keto")).to_contain_text("Claimed by you")
    locate_row(ben, "Keto").get_by_role("button", name="Approve").click()
    expect(locate_row(ben, "Keto")).to_contain_text("ana is reviewing this")
    ana.get_by_label("Include “Keto pills two”").uncheck()
    locate_row(ana, "Keto").get_by_role("button", name="Remove").click()
    expect(locate_row(ana, "Keto").locator(".card h2")).to_have_text("Keto pills two")
    assert get_removed_titles() == {"Keto pills one", "Keto pills three"}

    for page in (ana, ben):
        expect(page.locator(".locked")).to_have_count(0)
    for page, action in ((ana, "remove"), (ben, "approve")):  # neither click waits for its response
        button = locate_row(page, "Printer").locator(f"[value={action}]")
        button.evaluate("button => setTimeout(() => button.click(), 1000 - Date.now() % 1000)")
    for page in (ana, ben):
        expect(locate_row(page, "Printer").locator(".resolved")).to_be_visible()
    entry = AuditEntry.objects.get(item__title="Printer support")
    ana_won = entry.action == "remove"
    expected_notice = "Removed by ana" if ana_won else "Approved by ben"
    expect((ben if ana_won else ana).get_by_role("status").first).to_contain_text(expected_notice)
    assert ("Printer support" in get_removed_titles()) == ana_won


def test_every_page_in_light_and_dark_on_a_phone_and_without_scripts(page_factory, wait_for_worker):
    question = create_question()
    create_answer(question), create_answer(question, CASINO, "spammer")
    for name in ("one", "two"):
        create_question(f"Keto pills {'long' * 40}", name, body=PILLS)
    wait_for_worker()
    create_scores(30, 0.9, True)
    create_scores(100, 0.05)
    accuracy.update_report()

    scriptless_page = page_factory.open_page(
        create_moderator(), QUEUE_URL, java_script_enabled=False
    )
    for box in scriptless_page.locator(".row-select").all():
        box.check()
    scriptless_page.locator("#bulk").get_by_role("button", name="Remove").click()
    expect(scriptless_page.get_by_role("heading", name="All clear")).to_be_visible()
    scriptless_page.get_by_role("button", name="Undo").click()
    expect(scriptless_page.locator(".card")).to_have_count(2)

    paths = ["", "dashboard/", "settings/", "models/", "log/", f"thread/{get_key(question)}/"]
    for scheme, width in (("light", 1280), ("dark", 1280), ("light", 340)):
        size = {"width": width, "height": 800}
        page = page_factory.open_page(
            create_moderator(), QUEUE_URL, color_scheme=scheme, viewport=size
        )
        for path in paths:
            assert page.goto(QUEUE_URL + path).ok
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            assert_accessible(page)
