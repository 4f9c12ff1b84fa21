"""The queue's invariants, under any order of forum actions, decisions and timeouts.

Set `CQA_TEST_EXAMPLES` for a longer run.
"""

import os
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from operator import attrgetter

import pytest
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from msgspec.structs import replace

from cqa_insights import capture
from cqa_insights.forums.base import Report
from cqa_insights.ml.predictions import Risk
from cqa_insights.models import LedgerEvent, LedgerPost, ReviewItem, ReviewPolicy
from cqa_insights.review import claims, decisions, holds
from example_site.forum.models import Answer, Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_user,
    get_key,
    run_commit_hooks,
)
from tests.review.fixtures import decide_item, get_item, undo_item

HARMLESS, RISKY, HELD = 1, 70, 95  # risks, in percent

INDICES = st.integers(0, 2)  # few, so that actions often meet on one post
RISKS = st.sampled_from([HARMLESS, RISKY, HELD])
AUTHORS = st.sampled_from(["ann", "bob"])
MODERATORS = st.sampled_from(["first", "second"])
SYNC = st.booleans()  # whether the worker runs after the step


def get_posts():
    return sorted([*Question.objects.all(), *Answer.objects.all()], key=attrgetter("created_at"))


def get_post(index):
    posts = get_posts()
    return posts[index % len(posts)] if posts else None


def get_question(post):
    return getattr(post, "question", post)


def is_public(post):
    return not (post.deleted_at or get_question(post).deleted_at)


class QueueMachine(RuleBasedStateMachine):
    """Tracks what should be pending and removed from the actions alone, never from the items."""

    def __init__(self, forum, work):
        super().__init__()
        self.forum, self.work, self.serial = forum, work, count()
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        forum.open_reports, forum.closed_reports = [], {}
        self.moderators = {name: create_moderator(name) for name in ("first", "second")}
        self.pending = set(map(get_key, get_posts()))  # flagged for their risk, and undecided
        self.removed = set()  # by a moderator, who has not restored them
        self.self_deleted = set()
        self.reviewed = defaultdict(set)  # the bodies that a moderator has decided, by post
        self.undo_records = {}  # by post: the action, the body and whether it was pending

    def create_body(self, risk):
        return f"Text number {next(self.serial)}, risk={risk}"

    def mark_reviewed(self, post):
        self.pending.discard(get_key(post))
        self.reviewed[get_key(post)].add(post.body)

    def finish_step(self, sync):
        run_commit_hooks()
        if sync:
            self.work(sweeping=False)
            self.check_queue()

    @rule(index=INDICES, author=AUTHORS, risk=RISKS, is_question=st.booleans(), sync=SYNC)
    def create_post(self, index, author, risk, is_question, sync):
        if is_question or not (post := get_post(index)):
            create_question(by=author, body=self.create_body(risk))
        else:
            create_answer(get_question(post), self.create_body(risk), by=author)
        self.finish_step(sync)

    @rule(index=INDICES, risk=RISKS, sync=SYNC)
    def edit_post(self, index, risk, sync):
        if post := get_post(index):
            post.body = self.create_body(risk)
            post.save()
        self.finish_step(sync)

    @rule(index=INDICES, action=st.sampled_from(["delete", "solve", "move"]), sync=SYNC)
    def act_as_author(self, index, action, sync):
        if not (post := get_post(index)):
            return
        if action == "delete" and get_key(post) in self.self_deleted:
            self.self_deleted.remove(get_key(post))
            post.deleted_at = post.deleted_by = None
        elif action == "delete" and not post.deleted_at:
            self.self_deleted.add(get_key(post))
            post.deleted_at, post.deleted_by = timezone.now(), post.author
        elif action == "solve" and isinstance(post, Question) and not post.closed_at:
            post.closed_at, post.close_reason = timezone.now(), "solved"
        elif action == "move" and isinstance(post, Answer):
            # The old thread is read first, and lacks the answer.
            capture.record_change(get_key(post.question))
            post.question = Question.objects.exclude(pk=post.question_id).first() or post.question
        post.save()
        self.finish_step(sync)

    @rule(index=INDICES, dismiss=st.booleans(), sync=SYNC)
    def report_post(self, index, dismiss, sync):
        if post := get_post(index):
            thread, report_id = get_key(get_question(post)), str(next(self.serial))
            if dismiss:
                self.forum.close_reports(get_key(post), None, False)
            else:
                self.forum.open_reports.append(
                    Report(report_id, thread, get_key(post), timezone.now())
                )
            capture.record_change(thread)
        self.finish_step(sync)

    @rule(author=AUTHORS, merge=st.sampled_from(["", "before", "after"]), sync=SYNC)
    def delete_account(self, author, merge, sync):
        user, survivor = create_user(author), create_user("bob" if author == "ann" else "ann")
        posts = [post for post in get_posts() if post.author == user]
        if merge != "before":
            user.delete()
        for post in posts if merge else ():
            type(post).objects.filter(pk=post.pk).update(author=survivor)
        if merge == "before":
            user.delete()
        self.finish_step(sync)

    @rule(index=INDICES, name=MODERATORS, restore=st.booleans(), sync=SYNC)
    def moderate_in_forum(self, index, name, restore, sync):
        if (post := get_post(index)) and (post.deleted_at or not restore):
            post.deleted_at = None if restore else timezone.now()
            post.deleted_by = None if restore else self.moderators[name]
            post.save()
            (self.removed.discard if restore else self.removed.add)(get_key(post))
            self.self_deleted.discard(get_key(post))
            self.mark_reviewed(post)
        self.finish_step(sync)

    @rule(
        index=INDICES,
        name=MODERATORS,
        action=st.sampled_from(["approve", "remove", "close", "delete", "claim"]),
        sync=SYNC,
    )
    def decide_item(self, index, name, action, sync):
        if not ((post := get_post(index)) and (item := get_item(post))):
            return
        if action == "claim":
            claims.claim_items(self.moderators[name], [item.pk])
        elif decide_item(self.moderators[name], item, action).succeeded:
            self.undo_records[get_key(post)] = (action, post.body, get_key(post) in self.pending)
            if action != "delete":  # which is decided only once it is applied
                self.mark_reviewed(post)
            if action == "remove":
                self.removed.add(get_key(post))
        self.finish_step(sync)

    @rule(index=INDICES, name=MODERATORS, sync=SYNC)
    def undo_decision(self, index, name, sync):
        item = (post := get_post(index)) and get_item(post)
        if item and undo_item(self.moderators[name], item).succeeded:
            action, body, was_pending = self.undo_records.pop(get_key(post))
            if action == "remove":
                self.removed.discard(get_key(post))
            if was_pending and get_key(post) not in self.removed:
                self.pending.add(get_key(post))
                self.reviewed[get_key(post)].discard(body)
        self.finish_step(sync)

    @rule(sync=SYNC)
    def expire_timeouts(self, sync):
        for field in ("held_until", "due_at", "claimed_until"):
            ReviewItem.objects.exclude(**{field: None}).update(**{field: timezone.now()})
        decisions.apply_due_actions()
        holds.expire_holds()
        self.finish_step(sync)

    @invariant()
    def check_removed_posts_stay_removed(self):
        assert not [
            post for post in get_posts() if get_key(post) in self.removed and is_public(post)
        ]

    def check_queue(self):
        """Assert that each public post that is flagged and undecided is in the queue."""
        reported = {(report.thread, report.post) for report in self.forum.open_reports}
        for post in filter(is_public, get_posts()):
            is_risky = not post.body.endswith(f"risk={HARMLESS}")
            if is_risky and post.body not in self.reviewed[get_key(post)]:
                self.pending.add(get_key(post))
            row, item = LedgerPost.objects.get(pk=get_key(post)), get_item(post)
            if get_key(post) in self.pending or (row.thread_id, get_key(post)) in reported:
                assert item, post.body
                assert item.state == "open" or item.due_at, (post.body, item.state)
            author = str(post.author_id or "")
            assert (row.author, row.erased) == (author, not author)
            if item:
                assert (item.author, item.thread) == (author, get_key(get_question(post)))
                assert author or not (item.full_text or item.earlier_text or item.earlier_revisions)

    def teardown(self):
        """Expose latent violations: expire the timeouts, and revert the authors' deletions."""
        try:
            self.expire_timeouts(sync=True)
            self.check_removed_posts_stay_removed()
            for index, post in enumerate(get_posts()):
                if get_key(post) in self.self_deleted:
                    self.act_as_author(index, "delete", sync=True)
        finally:
            connection.run_on_commit.clear()
            transaction.set_rollback(True)
            self.cleanup.close()


def predict_from_text(template, thread):
    """Return `template` with the risks that the text of `thread` sets. It runs no model."""
    risks = {}
    for post, state in thread.states.items():
        risk = int(state.post.body.partition("risk=")[2] or 0) / 100
        risks[post] = Risk(risk, risk, False)
    answers = (replace(template.answers[0], id=a.id, risk=risks[a.id]) for a in thread.answers)
    return replace(template, risk=risks[thread.question.id], answers=tuple(answers))


@pytest.fixture
def create_machine(forum, work, monkeypatch):
    """Store a flagged question with a held answer, and return a factory of machines on them."""
    from cqa_insights.inference.serving import load_live_model
    from cqa_insights.ml.bundle import Bundle

    monkeypatch.setattr(holds, "is_available", lambda: True)
    ReviewPolicy.objects.update(hold=True)
    question = create_question(by="ann", body=f"Question, risk={RISKY}")
    answer = create_answer(question, f"Answer, risk={HELD}", by="bob")
    work(sweeping=False)
    assert get_item(answer).held_until

    model = load_live_model()
    [thread] = LedgerEvent.objects.load_threads([get_key(question)]).values()
    [template] = model.bundle.predict([(thread, timezone.now())], model.sources)
    monkeypatch.setattr(
        Bundle,
        "predict",
        lambda _, moments, __: [predict_from_text(template, t) for t, _ in moments],
    )
    return lambda: QueueMachine(forum, work)


def test_flagged_posts_stay_queued_and_removed_posts_stay_removed(create_machine):
    example_count = int(os.environ.get("CQA_TEST_EXAMPLES", "15"))
    options = settings(max_examples=example_count, stateful_step_count=8)
    run_state_machine_as_test(create_machine, settings=options)
