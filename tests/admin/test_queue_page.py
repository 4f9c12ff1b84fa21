from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cqa_insights.admin.selection import MAX_PAGE_ITEMS
from cqa_insights.admin.views.queue import PAGE_SIZE
from cqa_insights.history import text
from cqa_insights.models import AuditEntry, ReviewItem
from cqa_insights.review.decisions import MAX_BATCH_SIZE
from tests.admin.helpers import (
    QUEUE_URL,
    build_decision_data,
    get_form_data,
    get_texts,
    parse_page,
    press_button,
)
from tests.helpers import create_answer, create_moderator, create_question, create_topic, get_key
from tests.review.fixtures import SPAM, decide_item, edit_post, get_item, report_post, undo_item

pytestmark = pytest.mark.usefixtures("log_in_moderator")


def get_queue(client, query=""):
    return parse_page(client.get(QUEUE_URL + query))


def test_row_renders_risk_reasons_author_and_similar_questions(
    client, flag_question, moderator, work
):
    body = f"{SPAM} risk=90"
    decide_item(moderator, flag_question(title="Pills", body=body, by="spammer")[1], "remove")
    question, _ = flag_question(title="Pills", body=body, by="spammer")
    (card,) = parse_page(client.get(QUEUE_URL)).css(".card")
    assert get_texts(card, "mark") == ["cheap pills"]
    assert get_texts(card, ".risk text") == ["90%"]
    assert get_texts(card, ".post .chip") == ["Reads like advertising"]
    assert card.css_first("h2 a").attributes["href"] == question.get_absolute_url()
    author, audience, similar = get_texts(card, ".post-details dd")
    assert author.startswith("spammer 1 removed 2 posts since")
    assert "within a day" in audience
    assert similar == "Pills removed"


def test_decide_and_undo_without_javascript(client, flag_question):
    question, item = flag_question()
    data = get_form_data(get_queue(client), "[value=close]") | {f"reason-{item.pk}": "Unclear"}
    page = parse_page(client.post(QUEUE_URL, data, follow=True))
    question.refresh_from_db()
    assert (question.close_reason, page.css(".card")) == ("Unclear", [])
    assert get_texts(page, "#notices, .resolved .chip") == ["Closed: 1 post", "Closed by mod"]
    assert get_texts(get_queue(client, "?state=removed"), ".resolved a") == [question.title]
    page = press_button(client, page, ".resolved button")
    assert (len(page.css(".card")), get_texts(page, "#pending-count")) == (1, ["1"])


def test_resubmitted_form_is_one_decision_even_after_an_undo(client, flag_question, moderator):
    question, item = flag_question()
    page = get_queue(client)
    for _ in range(2):
        assert get_texts(press_button(client, page, "[value=remove]"), "#notices") == [
            "Removed: 1 post"
        ]
    assert AuditEntry.objects.count() == 1
    undo_item(moderator, item)
    press_button(client, page, "[value=remove]")
    assert get_item(question).state == "open"


def test_skip_affects_only_the_current_moderator(client, flag_question):
    question, _ = flag_question()
    page = press_button(client, get_queue(client), "[value=skip]")
    assert get_texts(page, "#notices, .card, .empty h2") == [
        "Skipped: 1 post",
        "1 skipped post still waits",
    ]
    assert get_queue(client, "?state=skipped").css(".card")
    assert press_button(client, page, ".resolved button").css(".card")
    press_button(client, get_queue(client), "[value=skip]")
    client.force_login(create_moderator("ana"))
    assert get_queue(client).css(".card")
    assert get_item(question).state == "open"


@pytest.mark.parametrize("action", ["skip", "approve"])
def test_stale_undo_preserves_another_moderators_decision(client, flag_question, action):
    question, item = flag_question()
    page = press_button(client, get_queue(client), f"[value={action}]")
    undo_item(create_moderator("ana"), item)
    decide_item(create_moderator("ana"), item, "remove")
    page = press_button(client, page, ".resolved button")
    assert "Removed by ana" in get_texts(page, "#notices")[0]
    assert get_texts(page, ".empty h2") == ["All clear"]
    assert get_item(question).state == "removed"


def test_revision_conflict_renders_the_diff(client, flag_question):
    question, _ = flag_question(body="Please help with my loaf. risk=80")
    page = get_queue(client)
    edit_post(question, "Please buy my loaf. risk=80")
    page = press_button(client, page, "[value=approve]")
    assert "was edited after you read it" in get_texts(page, "#notices")[0]
    assert (get_texts(page, "del"), get_texts(page, "ins")) == (["help with"], ["buy"])


def test_post_edited_before_an_update_is_not_decided_unread(client, flag_question, work):
    question, _ = flag_question(body="Please help with my loaf. risk=80")
    page = get_queue(client)
    edit_post(question, "Please buy my loaf. risk=80")
    work()
    page = press_button(client, page, "[value=claim]")
    assert (get_texts(page, "del"), get_texts(page, "ins")) == (["help with"], ["buy"])


def test_link_shows_its_text_its_target_and_the_domain(client, flag_question):
    target = "http://bank.example@phish.example/login"
    flag_question(body=f"[https://bank.example]({target}) risk=80")
    page = get_queue(client)
    assert get_texts(page, ".card .text") == [f"https://bank.example ({target}) risk=80"]
    assert get_texts(page, ".domains .chip") == ["bank.example", "phish.example"]


def test_post_of_a_deleted_account_is_shown_and_can_be_removed(client, flag_question, work):
    question, _ = flag_question(body=f"{SPAM} risk=90", by="spammer")
    question.author.delete()
    work()
    page = get_queue(client)
    assert get_texts(page, ".card .text, .post-details strong") == [
        f"{SPAM} risk=90",
        "Unknown author",
    ]
    press_button(client, page, "[value=remove]")
    assert get_item(question).state == "removed"


def test_no_page_parses_a_stored_post(client, flag_question, work, monkeypatch):
    question, _ = flag_question()
    create_answer(question, "An answer to preview. risk=80")
    work()
    monkeypatch.setattr(text, "_get_source", lambda post: pytest.fail(f"Parsed {post.id}."))
    for path in ("", "dashboard/", "log/"):
        get_queue(client, path)
    assert "An answer to preview." in get_queue(client, f"thread/{get_key(question)}/").text()


def test_page_of_large_clusters_stays_under_djangos_field_limit(client, forum):
    ReviewItem.objects.bulk_create(
        ReviewItem(post=f"q{index}", thread=f"q{index}", cluster=index // 50, priority=1, risk=1)
        for index in range(50 * PAGE_SIZE)
    )
    page = get_queue(client)
    assert len(page.css("[name=item]")) == MAX_PAGE_ITEMS
    assert page.css("[rel=next]")
    response = client.post(QUEUE_URL, get_form_data(page, "[value=skip]"))
    assert response.status_code == 302


def test_pagination_is_contiguous_with_a_constant_query_count(client, forum, work):
    def count_queries(path):
        with CaptureQueriesContext(connection) as captured:
            parse_page(client.get(path))
        return len(captured)

    def create_threads(numbers):
        for n in numbers:
            create_answer(
                create_question(f"Loaf {n}", f"a{n}", body=f"risk={99 - n}"),
                f"risk={70 - n}",
                f"b{n}",
            )
        work()

    paths = [QUEUE_URL, f"{QUEUE_URL}dashboard/"]
    create_threads(range(2))
    expected_counts = [count_queries(path) for path in paths]
    create_threads(range(2, 12))
    assert [count_queries(path) for path in paths] == expected_counts
    first = parse_page(client.get(QUEUE_URL))
    second = parse_page(client.get(first.css_first("[rel=next]").attributes["href"]))
    row_ids = [int(row.id[len("row-") :]) for row in first.css(".row") + second.css(".row")]
    assert len(first.css(".row")) == PAGE_SIZE
    assert row_ids == [item.pk for item in ReviewItem.objects.all()]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It counts SQLite's steps.")
def test_page_cost_is_independent_of_queue_length(client, forum):
    def count_sqlite_steps(numbers):
        ReviewItem.objects.bulk_create(
            ReviewItem(post=f"q{n}", thread=f"q{n}", cluster=n, priority=1 / n, risk=1)
            for n in numbers
        )
        callbacks = []
        connection.connection.set_progress_handler(lambda: callbacks.append(1), 100)
        assert len(parse_page(client.get(QUEUE_URL)).css(".row")) == PAGE_SIZE
        connection.connection.set_progress_handler(None, 0)
        return len(callbacks)

    assert 1.2 * count_sqlite_steps(range(1, 1001)) > count_sqlite_steps(range(1001, 3001))


def test_markup_is_escaped_on_every_page(client, forum, work, moderator):
    markup = '"><img src=x onerror=alert(1)>'
    body = f"`{markup}` cheap pills risk=90"
    questions = [
        create_question(markup, markup, body=body, topic=create_topic("x")) for _ in range(3)
    ]
    type(questions[0].topic).objects.update(name=markup)
    create_answer(questions[1], body, markup)
    create_question(markup)
    work()
    decide_item(create_moderator(f"{markup}2"), get_item(questions[0]), "remove", markup)
    edit_post(questions[2], f"{body} `{markup}`")
    report_post(questions[2], reason=markup)
    work()
    paths = ["", "?state=removed", f"?search={markup}", "dashboard/", "log/"]
    for path in [*paths, f"thread/{get_key(questions[1])}/"]:
        page = parse_page(client.get(QUEUE_URL + path))
        assert markup in page.text(), path
        assert not page.css("[onerror]"), path


@pytest.mark.parametrize("value", ["", "x", "-1", "9" * 30, "1 2 3", "\0", "²"])
def test_malformed_parameters_cause_no_server_error(client, forum, value):
    names = ("after", "done", "state", "kind", "topic", "reason", "age", "search")
    names += ("decision", "selected", "read")
    for path in (QUEUE_URL, f"{QUEUE_URL}log/"):
        parse_page(client.get(path, dict.fromkeys(names, value)))
    fields = ("item", "members", "selected", f"row-{value}", "row-1", "reason-1")
    for button in ({"action-1": "remove"}, {f"action-{value}": "x"}, {"undo": f"1:{value}"}):
        data = dict.fromkeys(fields, value) | button | {"decision-1": uuid4()}
        parse_page(client.post(QUEUE_URL, data, follow=True))
    assert client.post(f"{QUEUE_URL}models/", {"version": value}).status_code == 404


def test_oversized_batch_is_rejected(client, forum):
    items = " ".join(f"{n}:x" for n in range(1, MAX_BATCH_SIZE + 2))
    assert client.post(QUEUE_URL, {"row-1": items, "action-1": "approve"}).status_code == 400


def test_decision_without_an_id_is_rejected(client, flag_question):
    question, item = flag_question()
    data = build_decision_data(item, "remove") | {"decision-1": ""}
    assert (client.post(QUEUE_URL, data).status_code, get_item(question).state) == (400, "open")
