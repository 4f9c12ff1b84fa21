import pytest
from django.contrib.auth.models import AnonymousUser
from django.utils import timezone

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Remit
from cqa_insights.insights import InsightReader, listings
from cqa_insights.models import LedgerPost
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
)
from tests.insights.factories import create_answer_insight, create_question_insight

pytestmark = pytest.mark.django_db


def get_keys(summaries):
    return [summary.key for summary in summaries]


def read_all_insights(reader, question, answer, later):
    return [
        reader.get_question(get_key(question)),
        reader.get_answer(get_key(answer)),
        reader.list_answers(get_key(question)),
        reader.list_overlooked(),
        reader.list_similar(get_key(later)),
        get_key(question) in get_keys(reader.list_trending()),
        get_key(question) in get_keys(reader.list_unanswered()),
    ]


@pytest.mark.parametrize("change", ["move", "delete"])
def test_a_hidden_post_is_excluded_before_any_worker_has_run(change):
    question = create_question_insight(create_question())
    answer = create_answer_insight(create_answer(question), 0, overlooked=True)
    later = create_question_insight(create_question(), similar=[[get_key(question), 0.9]])
    assert all(read_all_insights(InsightReader(create_user("reader")), question, answer, later))

    if change == "move":
        question.topic = create_topic("staff", is_private=True)
    else:
        question.deleted_at = timezone.now()
    question.save()

    for user in (AnonymousUser(), create_user("reader")):
        assert not any(read_all_insights(InsightReader(user), question, answer, later))
    assert all(read_all_insights(InsightReader(create_moderator()), question, answer, later))


def test_risk_is_for_the_moderators_of_its_topic(monkeypatch):
    bread = create_question_insight(create_question(), risk=0.8)
    cake = create_question_insight(create_question(topic=create_topic("cake")), risk=0.6)
    answer = create_answer_insight(create_answer(bread), 0, risk=0.4)
    posts = [get_key(bread), get_key(answer), get_key(cake)]

    def get_risks(user):
        return list(map(InsightReader(user).get_risk, posts))

    assert get_risks(AnonymousUser()) == get_risks(bread.author) == [None, None, None]
    assert get_risks(create_moderator()) == [0.8, 0.4, 0.6]
    monkeypatch.setattr(get_forum(), "remit", lambda user: Remit(topics=frozenset({"bread"})))
    assert get_risks(create_user("baker")) == [0.8, 0.4, None]


def test_pages_skip_hidden_rows_and_cursors_refer_to_visible_ones():
    private = create_topic("staff", is_private=True)
    for _ in range(20):
        create_question_insight(create_question(topic=private), popularity=0.9)
    public = [
        get_key(create_question_insight(create_question(), popularity=p))
        for p in (0.95, 0.5, 0.5, 0.5, 0.1)
    ]

    keys, after = [], None
    for _ in range(3):
        rows, after = InsightReader(AnonymousUser()).get_page(listings.TRENDING, 2, after=after)
        keys += get_keys(rows)
        assert after is None or after[1] == keys[-1]

    assert (keys, after) == (public, None)


def test_lists_recommend_no_likely_removal_until_it_is_approved():
    spam = create_question_insight(create_question(), popularity=0.9, risk=0.9)
    assert InsightReader(AnonymousUser()).list_trending() == []
    assert InsightReader(AnonymousUser()).list_unanswered() == []

    LedgerPost.objects.update(approved=True)
    assert get_keys(InsightReader(AnonymousUser()).list_trending()) == [get_key(spam)]

    LedgerPost.objects.update(score=-1)
    assert InsightReader(AnonymousUser()).list_trending() == []


def test_lists_filter_by_topic_and_have_urls():
    create_question_insight(create_question())
    cake = create_question_insight(create_question("Flat sponge", topic=create_topic("cake")))
    answer = create_answer_insight(create_answer(cake), 0, overlooked=True)
    reader = InsightReader(AnonymousUser())

    [question] = reader.list_trending(topic="cake")
    [overlooked] = reader.list_overlooked(topic="cake")

    assert (question.title, question.url) == ("Flat sponge", cake.get_absolute_url())
    assert (overlooked.title, overlooked.url) == ("Flat sponge", answer.get_absolute_url())


def test_similar_questions_exclude_distant_and_deleted_ones():
    near, nearest, far, removed = (
        get_key(create_question_insight(create_question())) for _ in range(4)
    )
    LedgerPost.objects.filter(pk=removed).update(deleted=True, removed_at=timezone.now())
    neighbours = [[removed, 0.99], [nearest, 0.9], ["q999", 0.8], [near, 0.7], [far, 0.1]]
    question = create_question_insight(create_question(), similar=neighbours)

    assert get_keys(InsightReader(AnonymousUser()).list_similar(get_key(question))) == [
        nearest,
        near,
    ]
