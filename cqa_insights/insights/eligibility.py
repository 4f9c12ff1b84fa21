"""The eligibility rule: which posts may be recommended, as SQL conditions on insight rows.

The conditions read the review item itself, so a decision or its undo needs no worker. They compare
risk with one fixed limit and never sort by it, so a reader can infer one bit at most.
"""

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Subquery, When
from django.db.models.functions import Coalesce

from cqa_insights.models import AnswerInsight, LedgerEvent, QuestionInsight, ReviewItem

# Not the queue's threshold, which would reveal to authors whether their post was flagged.
RISK_LIMIT = 0.5
ABUSE_REASONS = "spam|offensive|abus"  # a regular expression for close reasons

# Sort keys that override or replace an answer's stored rank
ACCEPTED_RANK, UNSCORED_RANK, INELIGIBLE_RANK = -1, 2**30, 2**30 + 1

State = ReviewItem.State

_items = ReviewItem.objects.order_by()
_post_item = _items.filter(post=OuterRef("pk"))
_removed = Q(state=State.REMOVED)
_pending = _removed & Q(due_at__isnull=False)

# The post, or its question, is in the undo window of an irreversible removal.
QUESTION_PENDING_REMOVAL = Exists(_post_item.filter(_pending))
ANSWER_PENDING_REMOVAL = Exists(
    _items.filter(_pending, Q(post=OuterRef("pk")) | Q(post=OuterRef("thread")))
)

# The forum hides a question that the queue deleted, so one that is still visible was closed.
_removed_in_queue = Exists(_post_item.filter(_removed))
CLOSED = Q(post__closed=True) | (Q(post__deleted=False) & _removed_in_queue)
OPEN = Q(post__closed=False) & ~_removed_in_queue

_rejected = _pending | _removed & (Q(kind=ReviewItem.Kind.ANSWER) | Q(reason__iregex=ABUSE_REASONS))
_item_approval = Case(
    When(state=State.APPROVED, revision=OuterRef("post__text_key"), then=True),
    When(state=State.OPEN, then=False),  # the ledger may still hold an undone approval
)
_queue_approval = Subquery(_post_item.values(approval=_item_approval))
_approved = Coalesce(_queue_approval, "post__approved", output_field=models.BooleanField())

# The post itself is not deleted, rejected, or risky and unapproved. In this form PostgreSQL
# estimates that most rows pass, and so reads a list through the index of its ordering.
ELIGIBLE = (
    Q(post__deleted=False)
    & ~Exists(_post_item.filter(_rejected))
    & (Q(risk_on_merit__lt=RISK_LIMIT) | Q(_approved))
)
ANSWER_SORT_KEY = Case(
    When(ELIGIBLE, then=F("rank")), default=INELIGIBLE_RANK, output_field=models.IntegerField()
)

_abuse_closures = LedgerEvent.objects.filter(
    post=OuterRef("pk"), type="close", data__iregex=f'"reason":"[^"]*({ABUSE_REASONS})'
)
ELIGIBLE_QUESTION = ELIGIBLE & (Q(post__closed=False) | ~Exists(_abuse_closures))
UNDER_ELIGIBLE_QUESTION = Exists(
    QuestionInsight.objects.filter(ELIGIBLE_QUESTION, pk=OuterRef("thread"))
)

_eligible_answers = AnswerInsight.objects.filter(ELIGIBLE, thread=OuterRef("pk"))
UNANSWERED = Q(answers=0) | ~Exists(_eligible_answers)
# No decision in the queue can make such a question unanswered again.
ANSWERED_OUTSIDE_QUEUE = Exists(_eligible_answers.filter(~Exists(_post_item)))
