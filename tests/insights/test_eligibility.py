"""The eligibility rule applies to every read path, and reveals at most one bit of a risk."""

import pytest
from django.contrib.auth.models import AnonymousUser
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from cqa_insights.insights import InsightReader
from cqa_insights.models import AnswerInsight, LedgerPost, QuestionInsight, ReviewItem
from cqa_insights.querysets import by_need, by_popularity, by_rank, by_trending, with_insights
from cqa_insights.review import decisions
from example_site.forum.models import Answer, Question
from tests.api.helpers import API, collect_pages, post_json
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_user,
    get_key,
    run_commit_hooks,
)
from tests.insights.factories import (
    create_answer_insight,
    create_question_insight,
    create_review_item,
)
from tests.review.fixtures import undo_item
from tests.templatetags.helpers import count_selects, simulate_missing_table

pytestmark = pytest.mark.django_db

SPAM = "Buy cheap watches online now!!! Best prices at http://watches.example Call 555 123 45678"


def apply_decision(item, action, reason=""):
    item.refresh_from_db()
    result = decisions.decide_items(
        create_moderator(), {item.pk: item.revision}, action, reason, confirmed=True
    )
    assert not result.conflicts
    item.refresh_from_db()


def undo_decision(item):
    item.refresh_from_db()
    assert not undo_item(create_moderator(), item).conflicts


@pytest.fixture
def hard_deleting_forum(settings, configure):
    """Map the example forum without its soft delete, so that a removal is irreversible."""
    mapping = dict(settings.CQA_INSIGHTS["FORUM"])
    for kind in ("question", "answer"):
        mapping[kind] = mapping[kind] | {"deleted": False, "deleted_by": False}
    configure(FORUM=mapping)


def get_order(question, user=None):
    """Return the answers' bodies, on whose order the tag and the queryset must agree."""
    answers = question.answers.order_by("pk")
    order = "".join(
        row.body for row in InsightReader(user or AnonymousUser()).rank_answers(answers)
    )
    assert user or "".join(row.body for row in by_rank(answers)) == order
    return order


def get_answer_count(client, question):
    return client.get(f"{API}questions/{get_key(question)}/").json()["answers"]


def is_listed_as_unanswered(client, question):
    listed = get_key(question) in collect_pages(client, "needs-answer/")
    assert (
        with_insights(Question.objects.all()).get(pk=question.pk).cqa_need is not None
    ) == listed
    return listed


def get_lists_containing(client, question, later):
    """Return the names of the lists that contain `question` or an answer to it."""
    paths = ("questions/", "trending/", f"questions/{get_key(later)}/similar/")
    lists = {path.split("/")[-2]: collect_pages(client, path) for path in paths}
    lists["overlooked"] = collect_pages(client, "overlooked/", "question")
    promising = with_insights(Question.objects.all()).filter(cqa_popularity__gt=0)
    lists["annotated"] = [get_key(row) for row in promising]
    return {name for name, keys in lists.items() if get_key(question) in keys}


ALL_LISTS = {"questions", "trending", "similar", "overlooked", "annotated"}


def create_listed_question(risk=0.07):
    question = create_question_insight(create_question(), popularity=0.9, risk=risk)
    create_answer_insight(create_answer(question, "A"), 0, overlooked=True)
    return question, create_question_insight(create_question(), similar=[[get_key(question), 0.9]])


def test_an_accepted_spam_answer_is_last_and_uncounted_until_it_is_approved(client):
    question = create_question_insight(create_question(), answers=1)
    spam = create_answer_insight(create_answer(question, "S"), 0, overlooked=True, risk=1)
    Question.objects.update(accepted_answer=spam)
    item = create_review_item(spam)
    create_answer(question, "U")  # not scored yet

    def get_state():
        [row] = client.get(f"{API}questions/{get_key(question)}/answers/").json()["results"]
        assert collect_pages(client, "overlooked/") == [get_key(spam)] * row["overlooked"]
        count = get_answer_count(client, question)
        return (
            get_order(question),
            count,
            is_listed_as_unanswered(client, question),
            row["overlooked"],
        )

    assert get_state() == ("US", 0, True, False)
    apply_decision(item, "approve")
    assert get_state() == ("SU", 1, False, True)
    LedgerPost.objects.filter(pk=get_key(spam)).update(approved=True)  # as a worker does
    undo_decision(item)
    assert get_state() == ("US", 0, True, False)


def test_an_approval_does_not_cover_a_later_revision():
    question = create_question_insight(create_question())
    spam = create_answer_insight(create_answer(question, "S"), 0, risk=1)
    create_answer_insight(create_answer(question, "A"), 1)
    apply_decision(create_review_item(spam), "approve")
    assert get_order(question) == "SA"

    LedgerPost.objects.filter(pk=get_key(spam)).update(text_key="edited")
    assert get_order(question) == "AS"


def test_the_worker_keeps_a_question_with_only_spam_in_needs_answer(client, work):
    question = create_question()
    spam = create_answer(question, SPAM, by="spammer")
    work()
    assert AnswerInsight.objects.get().risk_on_merit > 0.9
    assert (get_answer_count(client, question), is_listed_as_unanswered(client, question)) == (
        0,
        True,
    )

    item = ReviewItem.objects.get(post=get_key(spam))
    apply_decision(item, "approve")
    work()
    assert (get_answer_count(client, question), is_listed_as_unanswered(client, question)) == (
        1,
        False,
    )
    undo_decision(item)
    assert is_listed_as_unanswered(client, question)

    create_answer(question)
    work()
    assert (get_answer_count(client, question), is_listed_as_unanswered(client, question)) == (
        1,
        False,
    )
    assert QuestionInsight.objects.get().need is None


def test_a_spam_question_and_its_answers_are_in_no_list_until_it_is_approved(client):
    spam, later = create_listed_question(risk=0.9)
    unscored, item = create_question(), create_review_item(spam)
    assert get_lists_containing(client, spam, later) == set()
    for sort in (by_popularity, by_trending, by_need):
        assert list(sort(Question.objects.order_by("pk"))) == [later, unscored, spam]

    apply_decision(item, "approve")
    assert get_lists_containing(client, spam, later) == ALL_LISTS
    assert by_popularity(Question.objects.all()).first() == spam


@pytest.mark.parametrize(
    ("reason", "expected"), [("duplicate", ALL_LISTS - {"trending"}), ("Spam", set())]
)
def test_closing_in_the_queue_needs_no_worker(client, reason, expected):
    question, later = create_listed_question()
    item = create_review_item(question)

    apply_decision(item, "close", reason)
    assert get_lists_containing(client, question, later) == expected
    assert client.get(f"{API}questions/{get_key(question)}/").json()["closed"] is True

    undo_decision(item)
    assert get_lists_containing(client, question, later) == ALL_LISTS


def test_a_closed_question_is_offered_and_marked_unless_it_is_spam(
    client, work, render, monkeypatch
):
    closed = create_question(closed_at=timezone.now(), close_reason="duplicate")
    create_question(closed_at=timezone.now(), close_reason="spam")
    risky, later = create_question(by="spammer"), create_question()
    work()
    QuestionInsight.objects.update(risk_on_merit=0.1)
    QuestionInsight.objects.filter(pk=get_key(risky)).update(risk_on_merit=0.9)

    [row] = client.get(f"{API}questions/{get_key(later)}/similar/").json()["results"]
    assert (row["key"], row["closed"]) == (get_key(closed), True)
    assert render("{% cqa_similar q %}", q=later).count("Closed") == 1

    monkeypatch.setattr("cqa_insights.api.advice.publish_task", lambda task: True)
    client.force_login(create_user("asker"))
    draft = post_json(client, "advice/", {"title": later.title, "body": later.body}).json()
    run_commit_hooks()
    work(sweeping=False)
    similar = client.get(f"{API}advice/{draft['id']}/").json()["similar"]
    assert {row["key"]: row["closed"] for row in similar} == {
        get_key(closed): True,
        get_key(later): False,
    }


def test_a_pending_removal_hides_a_question_and_its_undo_restores_it(
    client, render, hard_deleting_forum
):
    question, later = create_listed_question()
    item = create_review_item(question)

    apply_decision(item, "delete")
    assert item.due_at
    assert (render("{% cqa_popularity q %}", q=question), get_order(question)) == ("", "")
    assert get_lists_containing(client, question, later) == set()
    responses = [client.get(f"{API}questions/{name}/") for name in (get_key(question), "q999")]
    assert {(r.status_code, r.content) for r in responses} == {(404, responses[1].content)}
    assert list(by_popularity(Question.objects.all())) == [later]
    assert InsightReader(create_moderator()).get_question(get_key(question))

    undo_decision(item)
    assert (get_lists_containing(client, question, later), get_order(question)) == (ALL_LISTS, "A")


def test_a_pending_removal_hides_an_answer_and_its_undo_restores_it(client, hard_deleting_forum):
    question = create_question_insight(create_question(), answers=1)
    item = create_review_item(
        create_answer_insight(create_answer(question, "S"), 0, overlooked=True)
    )
    create_answer(question, "U")

    def get_state():
        rows = collect_pages(client, f"questions/{get_key(question)}/answers/") + collect_pages(
            client, "overlooked/"
        )
        count = get_answer_count(client, question)
        return get_order(question), len(rows), count, is_listed_as_unanswered(client, question)

    apply_decision(item, "delete")
    assert get_state() == ("U", 0, 0, True)
    assert get_order(question, create_moderator()) == "US"
    undo_decision(item)
    assert get_state() == ("SU", 2, 1, False)


def test_hidden_answers_affect_no_count_rank_or_phrase(client, render):
    question = create_question_insight(create_question(), answers=2)
    hidden, visible = (create_answer_insight(create_answer(question), rank) for rank in range(2))
    Answer.objects.filter(pk=hidden.pk).update(deleted_at=timezone.now())
    source = "{% cqa_insight q as q %}{% cqa_insight a as a %}{{ q.answers }} {{ a.rank }}"

    assert render(source, q=question, a=visible) == "1 0"
    assert render(source, create_moderator(), q=question, a=visible) == "2 1"
    assert collect_pages(client, f"questions/{get_key(question)}/answers/", "rank") == [0]

    Answer.objects.update(deleted_at=timezone.now())
    [row] = client.get(f"{API}questions/").json()["results"]
    assert (row["answers"], row["words"]) == (0, "1 to 6 answers by tomorrow")


@pytest.mark.parametrize(
    "risks", [((0.01, 0.49), (0.49, 0.01)), ((0.5, 1), (1, 0.5))], ids=["below", "above"]
)
def test_risks_on_one_side_of_the_limit_are_indistinguishable(client, risks, monkeypatch):
    question, _later = create_listed_question()
    answers = [
        create_answer_insight(create_answer(question, body), 1 + n, True)
        for n, body in enumerate("BC")
    ]
    thread = f"questions/{get_key(question)}/"
    paths = ("questions/", "trending/", "needs-answer/", "overlooked/", thread, f"{thread}answers/")
    frozen = timezone.now()
    for module in ("api.posts", "insights.summaries"):
        monkeypatch.setattr(f"cqa_insights.{module}.now", lambda: frozen)
    client.force_login(question.author)

    def get_responses(first, second):
        for row, risk in zip([question, *answers], (first, first, second), strict=True):
            for model in (QuestionInsight, AnswerInsight):
                model.objects.filter(pk=get_key(row)).update(risk=risk, risk_on_merit=risk)
        pages = [client.get(API + path, {"limit": n}).json() for path in paths for n in (1, 9)]
        return pages, get_order(question)

    expected = get_responses(*risks[0])
    for row in (question, *answers):
        create_review_item(row)
    assert get_responses(*risks[1]) == expected


def test_counts_cost_two_queries_at_any_length_and_cannot_break_the_page(render):
    questions = [create_question_insight(create_question()) for _ in range(5)]
    for question in questions:
        create_answer_insight(create_answer(question), 0)
    source = (
        "{% cqa_prefetch qs %}{% for q in qs %}{% cqa_insight q as i %}{{ i.answers }}{% endfor %}"
    )

    with CaptureQueriesContext(connection) as queries:
        assert render(source, qs=questions) == "11111"
    assert count_selects(queries) == 4
    with simulate_missing_table(AnswerInsight):
        assert render(source, expect_error=True, qs=questions) == "0"
