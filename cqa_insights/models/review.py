"""The review queue's tables. A user is stored as an author key; the forum has the name."""

from typing import Self

from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from cqa_insights import keys
from cqa_insights.history.events import PostKind
from cqa_insights.history.text import PlainText
from cqa_insights.models.base import BaseModel, MomentField, now


class ReviewItem(BaseModel):
    """A post in the review queue. It keeps one row however often it is reopened."""

    class Kind(models.TextChoices):
        """The label of each `PostKind`."""

        QUESTION = PostKind.QUESTION.value, _("Question")
        ANSWER = PostKind.ANSWER.value, _("Answer")

    class Source(models.TextChoices):
        RISK = "risk", _("Flagged by the model")
        REPORT = "report", _("Reported by a member")
        SAMPLE = "sample", _("Spot check")

    class State(models.TextChoices):
        OPEN = "open", _("Waiting")
        APPROVED = "approved", _("Approved")
        REMOVED = "removed", _("Removed")
        WITHDRAWN = "withdrawn", _("Withdrawn")  # resolved without a decision

    post = models.CharField(max_length=keys.MAX_LENGTH, unique=True)
    thread = models.CharField(max_length=keys.MAX_LENGTH, db_index=True)
    kind = models.CharField(max_length=8, choices=Kind.choices)
    author = models.CharField(max_length=keys.MAX_LENGTH, blank=True, db_index=True)
    topics = models.JSONField(default=list)
    posted_at = MomentField(default=now)

    # The displayed text
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    earlier_text = models.TextField(blank=True)  # `full_text` before the last edit
    earlier_revisions = models.JSONField(default=list)  # of [revision, full_text], while pending
    revision = models.CharField(max_length=32, blank=True)
    erased = models.BooleanField(default=False)  # its author is erased, so no text is stored

    # The cause of the flag
    source = models.CharField(max_length=6, choices=Source.choices, default=Source.RISK)
    flagged_at = MomentField(default=now, db_index=True)
    priority = models.FloatField()  # only an edit raises it, so that the order is stable
    risk = models.FloatField()
    newcomer = models.BooleanField(default=False)
    version = models.BigIntegerField(null=True)  # a ModelVersion's id; None for the starter
    scored_revision = models.CharField(max_length=32, blank=True)
    reasons = models.JSONField(default=list)  # of `Reason`s
    reports = models.JSONField(default=list)  # of {id, open, closed_by}; never their text
    simhash = models.CharField(max_length=16, blank=True)
    cluster = models.CharField(max_length=keys.MAX_LENGTH)  # the key of its first post

    # The review state
    state = models.CharField(max_length=9, choices=State.choices, default=State.OPEN)
    lock_version = models.PositiveIntegerField(default=0)  # incrementing it locks the row
    claimed_by = models.CharField(max_length=keys.MAX_LENGTH, blank=True)
    claimed_until = MomentField(null=True, db_index=True)
    held_until = MomentField(null=True, db_index=True)  # set while the app hides the post
    hold_data = models.JSONField(default=dict)  # see `review.holds`
    decision = models.CharField(max_length=36, blank=True, db_index=True)  # a `Decision` id
    undo_data = models.JSONField(default=dict)  # see `review.decisions`
    action = models.CharField(max_length=40, blank=True)  # empty unless decided in the queue
    reason = models.CharField(max_length=100, blank=True)
    decided_by = models.CharField(max_length=keys.MAX_LENGTH, blank=True, db_index=True)
    decided_at = MomentField(null=True)
    due_at = MomentField(null=True, db_index=True)  # when an irreversible action is applied

    class Meta(BaseModel.Meta):
        ordering = ("-priority", "id")
        verbose_name = _("review item")
        verbose_name_plural = _("review queue")
        indexes = [
            models.Index(fields=["state", "-priority", "id"], name="cqa_item_worst_first"),
            models.Index(fields=["state", "-decided_at", "id"], name="cqa_item_decided"),
            models.Index(fields=["cluster", "state", "id"], name="cqa_item_cluster"),
        ]

    def __str__(self) -> str:
        return self.post

    @property
    def full_text(self) -> str:
        """The title and the text, which the spans of `reasons` index."""
        return PlainText(self.title, self.text).full

    @property
    def heading(self) -> str:
        return Truncator(self.title or self.text[:200]).chars(70) or gettext("(no text)")

    @property
    def claimant(self) -> str:
        """The author key of the moderator with an unexpired claim, or ""."""
        return self.claimed_by if self.claimed_until and self.claimed_until > now() else ""

    @property
    def is_reported(self) -> bool:
        return any(report["open"] for report in self.reports)


class Decision(BaseModel):
    """A client's decision id, bound to the first request that used it."""

    id = models.CharField(primary_key=True, max_length=36)
    request_hash = models.CharField(max_length=32)


class AuditEntry(BaseModel):
    class Event(models.TextChoices):
        APPROVE = "approve", _("Approved")
        REMOVE = "remove", _("Removed")
        UNDO = "undo", _("Undid a decision")
        CANCEL = "cancel", _("Cancelled a removal")
        WITHDRAW = "withdraw", _("Withdrew")
        HOLD = "hold", _("Hid until review")
        LAPSE = "lapse", _("Showed again, unreviewed")
        SETTINGS = "settings", _("Changed the settings")
        PROMOTE = "promote", _("Promoted a model")
        ROLL_BACK = "roll_back", _("Rolled back a model")

    at = MomentField(default=now)
    # Empty if the app acted.
    actor = models.CharField(max_length=keys.MAX_LENGTH, blank=True, db_index=True)
    event = models.CharField(max_length=10, choices=Event.choices)
    item = models.ForeignKey(ReviewItem, models.CASCADE, null=True, related_name="entries")
    risk = models.FloatField(null=True)
    version = models.BigIntegerField(null=True)
    action = models.CharField(max_length=40, blank=True)
    decision = models.CharField(max_length=36, blank=True, db_index=True)
    note = models.TextField(blank=True)
    text = models.TextField(blank=True)  # of the post, if the action is irreversible

    class Meta(BaseModel.Meta):
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")

    def __str__(self) -> str:
        return self.get_event_display()


class ReviewPolicy(BaseModel):
    """The moderators' settings. There is at most one row."""

    class Strategy(models.TextChoices):
        DEFAULT = "default", _("Automatic")
        WORKLOAD = "workload", _("By workload")
        PRECISION = "precision", _("By precision")

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    strategy = models.CharField(max_length=9, choices=Strategy.choices, default=Strategy.DEFAULT)
    per_day = models.PositiveIntegerField(default=20)
    precision_percent = models.PositiveSmallIntegerField(default=50)
    threshold = models.FloatField(null=True)  # from the strategy; None: the model's default
    paused = models.BooleanField(default=False)
    exempt_groups = models.JSONField(default=list)
    exempt_topics = models.JSONField(default=list)
    sample_percent = models.PositiveSmallIntegerField(default=2)
    hold = models.BooleanField(default=False)
    hold_hours = models.PositiveSmallIntegerField(default=24)

    def __str__(self) -> str:
        return self.get_strategy_display()

    @classmethod
    def get_current(cls) -> Self:
        return cls.objects.first() or cls()


class Subscription(BaseModel):
    """A moderator who gets the daily digest."""

    moderator = models.CharField(primary_key=True, max_length=keys.MAX_LENGTH)
    queue_url = models.TextField()  # absolute, since a worker does not know the site's host
    language = models.CharField(max_length=20)
    due_at = MomentField(default=now)
