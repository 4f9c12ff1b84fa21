"""Forum actions, faults and decisions in any order always converge to the forum's state."""

from contextlib import ExitStack, nullcontext, suppress
from unittest import mock

from django.db import connection, transaction
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from cqa_insights import capture, privacy
from cqa_insights.models import (
    AuditEntry,
    ChangeRecord,
    LedgerPost,
    LedgerThread,
    ReviewItem,
    ReviewPolicy,
)
from cqa_insights.review import decisions
from cqa_insights.workers import scheduler
from example_site.forum.models import Answer, Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_user,
    find_ledger_mismatches,
    run_commit_hooks,
)

INDEXES = st.integers(0, 7)
USERS = st.sampled_from(["ann", "bob"])
CRASH_POINTS = [
    "cqa_insights.sync.ledger.reconcile_events",
    "cqa_insights.sync.ledger.bulk_delete",
    "cqa_insights.inference.scoring.bulk_upsert",
    "cqa_insights.review.update_queue",
    "cqa_insights.workers.pipeline.bulk_delete",
]


class WorkerKilled(BaseException):
    """Simulates SIGKILL: `except Exception` does not catch it."""


def select_row(rows, index):
    rows = list(rows)
    return rows[index % len(rows)] if rows else None


class ForumMachine(RuleBasedStateMachine):
    def __init__(self, work):
        super().__init__()
        self.work, self.cleanup, self.edit_count, self.decision_count = work, ExitStack(), 0, 0
        self.cleanup.enter_context(transaction.atomic())
        self.moderator = create_moderator()
        ReviewPolicy.objects.update_or_create(pk=1, defaults={"threshold": 1e-9})

    def select_post(self, index):
        return select_row([*Question.objects.order_by("pk"), *Answer.objects.order_by("pk")], index)

    @initialize()
    def create_threads(self):
        create_answer(create_question(by="ann"), by="bob")
        create_question(by="bob")
        self.work()

    @rule(index=INDEXES, user=USERS)
    def create_post(self, index, user):
        question = select_row(Question.objects.order_by("pk"), index)
        create_answer(question, by=user) if question and index else create_question(by=user)

    @rule(
        index=INDEXES,
        action=st.sampled_from(["edit", "vote", "unvote", "hide", "delete", "move"]),
        without_signal=st.booleans(),
    )
    def change_post(self, index, action, without_signal):
        if not (post := self.select_post(index)):
            return
        self.edit_count += 1
        with capture.paused() if without_signal else nullcontext():
            if action == "delete":
                post.delete()
                return
            if action == "edit":
                post.body = f"Edit index {self.edit_count}."
            elif action == "vote":
                post.votes.create(value=-1 if self.edit_count % 3 else 1)
            elif action == "unvote":
                post.votes.all().delete()
            elif action == "hide":
                post.deleted_at = None if post.deleted_at else timezone.now()
            elif isinstance(post, Answer):
                post.question = select_row(Question.objects.order_by("pk"), self.edit_count)
            post.save()

    @rule(index=INDEXES, action=st.sampled_from(["approve", "remove", "close", "undo"]))
    def moderate_item(self, index, action):
        if item := select_row(ReviewItem.objects.order_by("pk"), index):
            if action == "undo":
                result = decisions.undo_items(self.moderator, {item.pk: item.decision})
            else:
                result = decisions.decide_items(self.moderator, {item.pk: item.revision}, action)
            self.decision_count += len(result.succeeded)

    @rule(user=USERS)
    def erase_user(self, user):
        privacy.erase_user(create_user(user))

    @rule()
    def process_batch(self):
        run_commit_hooks()
        scheduler.process_next_batch()

    @rule(crash_point=st.sampled_from(CRASH_POINTS))
    def kill_worker(self, crash_point):
        run_commit_hooks()
        with mock.patch(crash_point, side_effect=WorkerKilled), suppress(WorkerKilled):
            scheduler.process_next_batch()

    @rule()
    def duplicate_changes_in_reverse(self):
        run_commit_hooks()
        for change in ChangeRecord.objects.order_by("-pk"):
            change.pk = None
            change.save()

    def teardown(self):
        try:
            LedgerThread.objects.update(retry_at=None)
            self.work()
            assert find_ledger_mismatches() == []
            assert not ChangeRecord.objects.exists()
            moderator_entries = AuditEntry.objects.filter(event__in=["approve", "remove", "undo"])
            assert moderator_entries.count() == self.decision_count
            pending = ReviewItem.objects.filter(state="open").values("post")
            assert not LedgerPost.objects.filter(key__in=pending, deleted=True).exists()
        finally:
            connection.run_on_commit.clear()
            transaction.set_rollback(True)
            self.cleanup.close()


def test_the_ledger_converges_to_the_forum(work):
    options = settings(max_examples=10, stateful_step_count=20)
    run_state_machine_as_test(lambda: ForumMachine(work), settings=options)
