"""The stored labels, corrected for the posts whose review is pending."""

from django.db.models import Case, CharField, F, QuerySet, Value, When

from cqa_insights.history.labels import Label
from cqa_insights.models import FirstScore, LedgerPost, ReviewItem


def get_pending_posts() -> QuerySet[LedgerPost]:
    """Return the posts labeled as kept whose review, or whose scheduled removal, is pending."""
    items = ReviewItem.objects.filter(state__in=(ReviewItem.State.OPEN, ReviewItem.State.REMOVED))
    return LedgerPost.objects.filter(label=Label.KEPT, key__in=items.order_by().values("post"))


def annotate_labels(scores: QuerySet[FirstScore]) -> QuerySet[FirstScore]:
    """Annotate `scores` with each post's `label`, which is `UNKNOWN` for a pending post."""
    is_pending = When(post__in=get_pending_posts(), then=Value(Label.UNKNOWN.value))
    label = Case(is_pending, default=F("post__label"), output_field=CharField())
    return scores.annotate(label=label)
