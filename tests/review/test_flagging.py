from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import AnonymousUser, Group
from django.utils import timezone

from cqa_insights import review, signals
from cqa_insights.insights import InsightReader
from cqa_insights.models import AuditEntry, LedgerPost, ReviewItem, ReviewPolicy
from cqa_insights.review import clusters, decisions, flagging, queue
from tests.helpers import (
    create_answer,
    create_question,
    create_topic,
    create_user,
    create_vote,
    get_key,
)
from tests.review.fixtures import SPAM, decide_item, edit_post, get_item, undo_item


def test_risky_questions_and_answers_are_flagged_once(forum, work):
    received = []

    def receive_signal(item, **kwargs):
        received.append(item.post)

    signals.post_flagged.connect(receive_signal)
    harmless, spam = create_question(), create_question("Pills", body=f"{SPAM} risk=90")
    answer = create_answer(harmless, "Some junk, risk=70")
    work()
    create_vote(spam), create_vote(answer)
    work()
    first, second = ReviewItem.objects.all()
    assert (first.post, first.kind, first.risk) == (get_key(spam), "question", 0.9)
    assert (second.post, second.kind, second.thread) == (
        get_key(answer),
        "answer",
        get_key(harmless),
    )
    start, end = first.reasons[0]["spans"][0]
    assert first.full_text[start:end] == "cheap pills"
    assert sorted(received) == sorted([get_key(spam), get_key(answer)])


def test_flagging_uses_risk_on_merit(flag_question):
    assert flag_question(body="risk=60 merit=1")[1] is None


def test_old_post_is_flagged_only_after_text_edit(flag_question, work):
    question, item = flag_question(created_at=timezone.now() - timedelta(days=3650))
    question.topic = create_topic("cakes")
    question.save()
    work()
    assert not item
    assert not get_item(question)
    edit_post(question, "risk=90")
    work()
    assert get_item(question).state == "open"


def test_pausing_and_exemptions(flag_question):
    create_user("trusted").groups.add(Group.objects.create(name="Veterans"))
    ReviewPolicy.objects.update(exempt_groups=["Veterans"], exempt_topics=["chat"])
    assert not flag_question(by="trusted")[1]
    assert not flag_question(topic=create_topic("chat"))[1]
    assert flag_question()[1]
    ReviewPolicy.objects.update(paused=True)
    assert not flag_question()[1]


@pytest.mark.parametrize(
    "policy", [{"paused": True}, {"threshold": 0.9}, {"exempt_topics": ["bread"]}]
)
def test_requested_review_lets_a_moderator_approve_an_unflagged_post(
    forum, work, moderator, policy
):
    ReviewPolicy.objects.update(**policy)
    question = create_question()
    answer = create_answer(question)
    for body in ("risk=70", "Edited, risk=60"):
        edit_post(answer, body)
        work(sweeping=False)
        assert InsightReader(AnonymousUser()).get_question(get_key(question)).answers == 0
        item = flagging.request_review(moderator, get_key(answer))
        work(sweeping=False)
        assert flagging.request_review(moderator, item.post) == item
        assert (get_item(answer).state, item.text, item.kind) == ("open", body, "answer")
        assert decide_item(moderator, item).succeeded
        work(sweeping=False)
        assert InsightReader(AnonymousUser()).get_question(get_key(question)).answers == 1
        assert flagging.request_review(moderator, item.post).state == "approved"


def test_review_request_needs_a_moderator_and_a_demoted_post(flag_question, moderator):
    ReviewPolicy.objects.update(paused=True)
    (risky, _), (harmless, _), (deleted, _) = flag_question(), flag_question(10), flag_question()
    deleted.deleted_at = timezone.now()
    deleted.save()
    assert flagging.request_review(create_user("asker"), get_key(risky)) is None
    for key in (get_key(harmless), get_key(deleted), "q0"):
        assert flagging.request_review(moderator, key) is None
    assert not ReviewItem.objects.exists()


def test_approved_item_reopens_only_after_text_edit(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item)
    work()
    question.topic = create_topic("cakes")  # the ledger records this as an edit
    question.save()
    ReviewPolicy.objects.update(threshold=0.02)
    work(sweeping=False)
    assert get_item(question).state == "approved"
    edit_post(question, "Other words, risk=85")
    work()
    assert (get_item(question).state, get_item(question).priority) == ("open", 0.85)


@pytest.mark.parametrize(("by", "state"), [("mod", "removed"), ("asker", "withdrawn")])
def test_deletion_in_forum_resolves_item(flag_question, work, moderator, by, state):
    question, _ = flag_question()
    question.deleted_at, question.deleted_by = timezone.now(), create_user(by)
    question.save()
    work()
    assert get_item(question).state == state
    assert bool(LedgerPost.objects.get().removed_at) == (state == "removed")
    assert AuditEntry.objects.get().actor == ""


def test_post_restored_in_the_forum_stays_out_of_the_queue(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "remove")
    work()
    question.save()  # as it was before the removal
    work()
    assert (get_item(question).state, get_item(question).action) == ("approved", "")


def test_stale_refresh_does_not_revert_undo(flag_question, work, moderator, monkeypatch):
    question, item = flag_question()
    decide_item(moderator, item, "remove")
    update_queue = review.update_queue

    def undo_and_update(*arguments):
        undo_item(moderator, item)
        update_queue(*arguments)
        monkeypatch.setattr(review, "update_queue", update_queue)

    monkeypatch.setattr(review, "update_queue", undo_and_update)
    work()
    assert get_item(question).state == "open"


def test_cluster_contains_only_related_spam(forum, work, moderator):
    posts = [
        create_question("Pills", "one", body=f"{SPAM} risk=90"),
        create_question("Pills!", "two", body=f"{SPAM} Call 555 now. risk=95"),
        create_question("Casino", "one", body="Win big, and cheap pills too. risk=91"),
        create_question(
            "Vague", "one", body="How do I make my bread a little bit better, please? risk=60"
        ),
    ]
    harmless = create_question(by="one")
    work(sweeping=False)
    pending = queue.filter_items(queue.get_items(moderator))
    cluster, singleton = queue.get_pending_clusters(pending, None, 10)
    assert [item.post for item in cluster] == [get_key(post) for post in posts[:3]]
    assert [item.post for item in singleton] == [get_key(posts[3])]
    revisions = {item.pk: item.revision for item in cluster}
    assert len(decisions.decide_items(moderator, revisions, "remove").succeeded) == 3
    assert set(type(harmless).objects.filter(deleted_at=None)) == {harmless, posts[3]}


def test_simhash_detects_near_duplicates_in_any_script():
    def compute_distance(*texts):
        first, second = (int(clusters.compute_simhash(text), 16) for text in texts)
        return (first ^ second).bit_count()

    chinese = "便宜的手表今天特价出售全国免费送货上门质量保证欢迎新老顾客前来选购联系我们的客服"
    assert compute_distance(chinese, f"{chinese}吧") <= clusters.MAX_HAMMING_DISTANCE
    assert compute_distance(chinese, SPAM) > clusters.MAX_HAMMING_DISTANCE
    assert compute_distance(SPAM, SPAM.upper()) == 0
    assert clusters.compute_simhash("Help") == ""


def test_samples_are_limited_and_send_no_signal(forum, work):
    def receive_signal(**kwargs):
        received.append(kwargs)

    received = []
    signals.post_flagged.connect(receive_signal)
    ReviewPolicy.objects.update(sample_percent=100)
    for _ in range(flagging.MAX_SAMPLES_PER_DAY + 2):
        create_question()
    work()
    assert [item.source for item in ReviewItem.objects.all()] == ["sample"] * 5
    assert not received


def test_samples_are_selected_by_the_hash_of_version_1(forum, work, settings):
    settings.SECRET_KEY = "test key"
    ReviewPolicy.objects.update(sample_percent=40)
    for pk in range(1, 9):
        create_question(pk=pk)
    work()
    assert {item.post for item in ReviewItem.objects.all()} == {"q1", "q4", "q8"}


def test_item_moves_with_its_answer(forum, work, moderator):
    first, second = create_question(), create_question(topic=create_topic("cakes"))
    pending, kept = create_answer(first, "risk=90"), create_answer(first, "risk=80")
    work()
    decide_item(moderator, get_item(kept))
    work()
    first.answers.update(question=second)
    work()
    assert (get_item(pending).thread, get_item(pending).topics) == (get_key(second), ["cakes"])
    assert decide_item(moderator, get_item(pending), "remove").succeeded
    assert LedgerPost.objects.get(pk=get_key(kept)).approved


def test_a_post_edited_while_deleted_is_flagged_when_it_is_restored_much_later(forum, work):
    question = create_question()
    work()
    question.deleted_at, question.deleted_by = timezone.now(), question.author
    question.body = f"{SPAM} risk=90"
    question.save()
    work()
    assert get_item(question) is None
    with time_machine.travel(timezone.now() + 2 * flagging.MAX_TEXT_AGE):
        question.deleted_at = question.deleted_by = None
        question.save()
        work()
    assert get_item(question).state == "open"
