"""An item leaves the queue only when its post is resolved, and new text is always screened."""

from datetime import timedelta

import pytest
from django.test import RequestFactory
from django.utils import timezone

from cqa_insights import capture
from cqa_insights.history import text
from cqa_insights.history.events import Answer, Edit, Question
from cqa_insights.history.threads import Thread
from cqa_insights.models import AnswerInsight, AuditEntry, Checkpoint, ReviewItem, ReviewPolicy
from cqa_insights.review import accuracy, decisions, flagging, items, scored_posts
from tests.helpers import create_answer, create_question, create_vote, get_key, run_commit_hooks
from tests.review.fixtures import decide_item, edit_post, get_conflict_codes, get_item, report_post

LAST_YEAR = timezone.now() - timedelta(days=365)
ADVERT = (
    "Buy cheap weight loss pills online! This natural supplement burns fat fast. "
    "Order now and get a free trial at http://best-keto-pills.example/buy-now"
)
LONG_ANSWER = """I had the same problem, and it came down to three things.

First, the starter. If it doesn't double within six hours of a feed, it isn't strong enough, so feed
it twice a day for a week (equal weights of flour and water) before you try again.

Second, the temperature. My kitchen is at 18 degrees in winter, and the bulk rise takes about twice
as long as the recipe says. I go by the look of the dough, not by the clock: it should have grown by
half, and it should wobble when I shake the bowl.

Third, the shaping. If you knock out all the gas, the crumb will be tight, whatever else you do.
Fold it gently, let it rest for twenty minutes, and only then give it its final shape.

Which flour are you using? Wholemeal, for example, always gives me a denser loaf, because the bran
cuts the gluten, and I think that rye is harder still. I would start with a strong white flour, and
change one thing at a time, so that you can tell what made the difference."""


def save_fields(post, **fields):
    post.refresh_from_db()
    for name, value in fields.items():
        setattr(post, name, value)
    post.save()


def test_edit_that_lowers_the_risk_keeps_the_item_and_its_priority(flag_question, work):
    question, _ = flag_question(60)
    edit_post(question, "Now a good question")
    work()
    item = get_item(question)
    assert (item.state, item.risk, item.priority) == ("open", 0, 0.6)


def test_only_an_edit_that_raises_the_risk_raises_the_priority(flag_question, work):
    question, _ = flag_question(60)
    report_post(question)
    create_vote(question)
    work()
    assert get_item(question).priority == 0.6
    edit_post(question, "risk=95")
    work()
    assert get_item(question).priority == 0.95


def test_edit_raises_priority_of_cluster(flag_question, work):
    _, first = flag_question(body="cheap pills risk=60")
    question, second = flag_question(body="more cheap pills risk=60")
    assert first.cluster == second.cluster
    edit_post(question, "more cheap pills risk=95")
    work()
    assert [item.priority for item in ReviewItem.objects.all()] == [0.95, 0.95]


def test_pending_item_stores_each_revision(flag_question, work, moderator, monkeypatch):
    question, first = flag_question(title="Title", body="One risk=80")
    edit_post(question, "Two risk=80")
    work()
    second = get_item(question)
    edit_post(question, "Two risk=80 ![](https://images.example/ad.png)")
    work()

    monkeypatch.setattr(text, "_get_source", None)  # the web process parses nothing
    assert get_conflict_codes(decide_item(moderator, first)) == ["edited"]
    item = get_item(question)
    assert "images.example/ad.png" in item.text
    assert items.get_revision_text(item, first.revision) == "Title\nOne risk=80"
    assert items.get_revision_text(item, second.revision) == "Title\nTwo risk=80"
    assert items.get_revision_text(item, "unknown") == "Title\nOne risk=80"
    assert decide_item(moderator, item).succeeded
    assert get_item(question).earlier_revisions == []


def test_kept_revisions_are_bounded(flag_question, work, monkeypatch):
    monkeypatch.setattr(items, "MAX_REVISIONS", 2)
    question, first = flag_question()
    for number in range(3):
        edit_post(question, f"Edit {number}")
        work(sweeping=False)
    assert len(get_item(question).earlier_revisions) == 2
    assert items.get_revision_text(get_item(question), first.revision) == first.full_text


@pytest.mark.parametrize("closed_in", ["forum", "queue"])
def test_closed_question_edited_into_spam_is_flagged(flag_question, work, moderator, closed_in):
    if closed_in == "queue":
        question, item = flag_question()
        decide_item(moderator, item, "close")
    else:
        question = create_question(
            created_at=LAST_YEAR, closed_at=LAST_YEAR, close_reason="off-topic"
        )
    work()
    assert not ReviewItem.objects.filter(state="open").exists()
    edit_post(question, "Buy now risk=90")
    work()
    create_vote(question)
    work()
    assert get_item(question).state == "open"
    assert decide_item(moderator, get_item(question), "close").succeeded
    work()
    assert get_item(question).state == "removed"


@pytest.mark.parametrize(("reason", "state"), [("off-topic", "removed"), ("solved", "open")])
def test_only_a_closure_as_a_bad_post_resolves_the_item(flag_question, work, reason, state):
    question, _ = flag_question()
    save_fields(question, closed_at=timezone.now(), close_reason=reason)
    work()
    assert get_item(question).state == state


def test_spam_appended_to_a_long_old_answer_is_flagged_by_the_starter(work):
    ReviewPolicy.objects.create(sample_percent=0)
    question = create_question(created_at=LAST_YEAR)
    vandalized, improved = (
        create_answer(question, LONG_ANSWER, created_at=LAST_YEAR) for _ in range(2)
    )
    written_at_once = create_answer(question, f"{LONG_ANSWER}\n\n{ADVERT}", created_at=LAST_YEAR)
    work()
    assert not ReviewItem.objects.exists()
    assert AnswerInsight.objects.get(pk=get_key(written_at_once)).risk < 0.5  # diluted

    edit_post(vandalized, f"{LONG_ANSWER}\n\n{ADVERT}")
    edit_post(improved, f"{LONG_ANSWER}\n\nEdit: I forgot to say that salt slows the rise, too.")
    work()
    item = ReviewItem.objects.get()
    assert item.post == get_key(vandalized)
    assert item.risk == AnswerInsight.objects.get(pk=item.post).risk > 0.9
    [(start, end)] = item.reasons[0]["spans"]
    assert (item.reasons[0]["code"], item.full_text[start:end]) == ("spam", ADVERT)


def test_old_answer_that_is_edited_and_moved_at_once_is_screened(forum, work):
    old = create_answer(create_question(created_at=LAST_YEAR), created_at=LAST_YEAR)
    other = create_question(created_at=LAST_YEAR)
    work()
    save_fields(old, question=other, body="risk=90")
    work()
    assert get_item(old).state == "open"


def test_format_change_is_not_new_text():
    question = Question(at=LAST_YEAR, id="q1", title="Title", body="Text")
    answer = Answer(at=LAST_YEAR, id="a1", post="q1", body="Text", format="html")
    conversion = Edit(at=timezone.now(), post="a1", body="Text", format="markdown")
    thread = Thread((question, answer, conversion))
    assert scored_posts.get_text_change_times(thread)["a1"] == LAST_YEAR


@pytest.mark.parametrize("deleted", ["answer", "question"])
def test_restore_reopens_undecided_item_while_paused(forum, work, deleted):
    question = create_question()
    answer = create_answer(question, "risk=90")
    work()
    post = answer if deleted == "answer" else question
    save_fields(post, deleted_at=timezone.now(), deleted_by=post.author)
    work()
    assert get_item(answer).state == "withdrawn"
    ReviewPolicy.objects.update(paused=True)
    save_fields(post, deleted_at=None, deleted_by=None)
    work()
    assert get_item(answer).state == "open"


def test_move_is_not_a_removal_if_old_thread_syncs_first(forum, work, configure):
    configure(COUNT_UNKNOWN_DELETIONS=True)
    first, second = create_question(), create_question()
    answer = create_answer(first, "risk=90")
    work()
    first.answers.update(question=second)
    for thread in (first, second):
        capture.record_change(get_key(thread))
        work(sweeping=False)
    assert (get_item(answer).state, get_item(answer).thread) == ("open", get_key(second))


def test_risky_edit_keeps_item_after_report_is_dismissed(forum, flag_question, work):
    question, _ = flag_question(1)
    report_post(question)
    work()
    for body in ("risk=90", "risk=1"):
        edit_post(question, body)
        work()
    forum.open_reports.clear()
    work()
    assert get_item(question).state == "open"


def test_expired_sample_is_withdrawn_unless_edited_into_spam(flag_question, work):
    ReviewPolicy.objects.update(sample_percent=100)
    (harmless, _), (vandalized, _) = flag_question(1), flag_question(1)
    edit_post(vandalized, "risk=90")
    work(sweeping=False)
    ReviewItem.objects.update(flagged_at=timezone.now() - flagging.MAX_TEXT_AGE)
    Checkpoint.objects.clear(accuracy.CHECKPOINT_NAME)
    work()
    assert (get_item(harmless).state, get_item(vandalized).state) == ("withdrawn", "open")


def test_cancelled_removal_reopens_erased_item(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "delete")
    question.author.delete()
    edit_post(question, "Other words")
    run_commit_hooks()
    ReviewItem.objects.update(due_at=timezone.now())
    decisions.apply_due_actions()
    work()
    assert get_item(question).state == "open"


def test_audit_entry_has_actor_of_deletion_in_forum(flag_question, work, moderator):
    question, _ = flag_question()
    request = RequestFactory().post("/")
    request.user = moderator
    with capture.buffer_changes(request) as changes:
        question.delete()
        run_commit_hooks()
    capture.save_changes(changes)
    work()
    assert AuditEntry.objects.values_list("event", "actor").get() == ("remove", str(moderator.pk))


@pytest.mark.parametrize(("is_moderator", "expected"), [(False, "open"), (True, "approved")])
def test_only_a_moderator_approves_by_restoring_a_removed_post(
    flag_question, work, moderator, is_moderator, expected
):
    question, item = flag_question()
    decide_item(moderator, item, "remove")
    work()
    request = RequestFactory().post("/")
    request.user = moderator if is_moderator else question.author
    with capture.buffer_changes(request) as changes:
        question.save()  # as it was before the removal
        run_commit_hooks()
    capture.save_changes(changes)
    work()
    assert get_item(question).state == expected
