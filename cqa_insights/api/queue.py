"""The review queue, under the same rules as in the admin."""

from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from cqa_insights.api import fields
from cqa_insights.api.base import BaseView, ListView, PageQuerySerializer, get_object_or_404
from cqa_insights.api.fields import IdField, Serializer, TextField, UTCDateTimeField
from cqa_insights.forums import get_forum
from cqa_insights.models import ReviewItem
from cqa_insights.review import claims, decisions, queue, wording
from cqa_insights.review.actions import get_actions
from cqa_insights.review.batches import CONFLICT_MESSAGES, BatchResult
from cqa_insights.utils.pagination import CursorPaginator, Page

MAX_ITEMS_PER_REQUEST = 200


class ReasonSerializer(Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    weight = serializers.FloatField(help_text="The drop in risk when its feature is removed.")
    spans = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Start and end in the item's `text`, in code points.",
    )


class ActionSerializer(Serializer):
    name = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    reversible = serializers.BooleanField(help_text="If false, `decide` requires `confirmed`.")


class ItemSerializer(Serializer):
    id = serializers.IntegerField()
    post = serializers.CharField()
    question = serializers.CharField(source="thread")
    kind = serializers.ChoiceField(ReviewItem.Kind.values)
    url = serializers.CharField(read_only=True)
    author = serializers.CharField(allow_blank=True)
    topics = serializers.ListField(child=serializers.CharField())
    title = serializers.CharField(allow_blank=True)
    text = serializers.CharField(source="full_text", allow_blank=True, help_text="With the title.")
    revision = serializers.CharField(allow_blank=True)
    source = serializers.ChoiceField(ReviewItem.Source.values)  # type: ignore[assignment]
    flagged_at = UTCDateTimeField()
    risk = serializers.FloatField()
    newcomer = serializers.BooleanField()
    reasons = serializers.SerializerMethodField()
    reported = serializers.BooleanField(source="is_reported")
    run = serializers.CharField(
        source="cluster", help_text="Shared by the posts of a spam cluster."
    )
    state = serializers.CharField()
    claimed_by = serializers.CharField(source="claimant", allow_blank=True)
    held_until = UTCDateTimeField(allow_null=True)
    actions = serializers.SerializerMethodField()
    action = serializers.CharField(allow_blank=True)
    reason = serializers.CharField(allow_blank=True)
    decided_by = serializers.CharField(allow_blank=True)
    decided_at = UTCDateTimeField(allow_null=True)
    decision = serializers.CharField(allow_blank=True, help_text="The decision id, for undo.")

    @extend_schema_field(ReasonSerializer(many=True))
    def get_reasons(self, item: ReviewItem) -> list[dict[str, Any]]:
        return [{"spans": [], **r, "message": wording.REASONS[r["code"]]} for r in item.reasons]

    @extend_schema_field(ActionSerializer(many=True))
    def get_actions(self, item: ReviewItem) -> Any:
        available = get_actions(item) if item.state == ReviewItem.State.OPEN else []
        return ActionSerializer(available, many=True).data


class QueueQuerySerializer(PageQuerySerializer):
    state = serializers.ChoiceField(ReviewItem.State.values, default=ReviewItem.State.OPEN.value)
    kind = serializers.ChoiceField(ReviewItem.Kind.values, required=False)
    topic = TextField(default="")
    reason = serializers.ChoiceField([*wording.REASONS, "report", "sample"], required=False)
    age = serializers.ChoiceField([*queue.AGES, "older"], required=False)
    search = TextField(max_length=200, default="")


@extend_schema_serializer(component_name="Reading")
class ItemRevisionSerializer(Serializer):
    id = IdField()
    revision = TextField(help_text="The item's revision when it was read.")


class DecisionSerializer(Serializer):
    items = serializers.ListField(child=ItemRevisionSerializer(), max_length=MAX_ITEMS_PER_REQUEST)
    action = TextField(help_text="The name of one of the items' `actions`.")
    reason = TextField(max_length=decisions.MAX_REASON_LENGTH, default="")
    decision = fields.StrictUUIDField(
        required=False, help_text="A new UUID, which makes the request idempotent."
    )
    confirmed = fields.StrictBooleanField(
        default=False, help_text="Must be true for an irreversible action."
    )


@extend_schema_serializer(component_name="Decided")
class ItemDecisionSerializer(Serializer):
    id = IdField()
    decision = TextField(help_text="The item's decision when it was read.")


@extend_schema_serializer(component_name="Undoing")
class UndoSerializer(Serializer):
    items = serializers.ListField(child=ItemDecisionSerializer(), max_length=MAX_ITEMS_PER_REQUEST)


class ItemIdsSerializer(Serializer):
    items = serializers.ListField(child=IdField(), max_length=MAX_ITEMS_PER_REQUEST)


class ConflictSerializer(Serializer):
    id = serializers.IntegerField(source="item_id")
    code = serializers.CharField(help_text=f"One of: {', '.join(CONFLICT_MESSAGES)}.")
    message = serializers.CharField()


class ResultSerializer(Serializer):
    done = ItemSerializer(source="succeeded", many=True)
    conflicts = ConflictSerializer(many=True)


def _attach_urls(items: list[ReviewItem]) -> list[ReviewItem]:
    """Set `url` on each of `items`, in one call to the adapter. Return `items`."""
    urls = get_forum().urls([item.post for item in items])
    for item in items:
        vars(item)["url"] = urls.get(item.post, "")
    return items


class ItemListView(ListView):
    """List the items that the caller moderates, highest priority first."""

    operation_id = "list_queue"
    query_serializer_class = QueueQuerySerializer
    serializer_class = ItemSerializer

    def get_page(self) -> Page[ReviewItem]:
        filters = {name: self.query[name] for name in self.query.keys() - {"limit", "cursor"}}
        items = queue.search_items(self.user, queue.get_items(self.user), **filters)
        paginator = CursorPaginator(items, "-priority")
        rows, cursor = paginator.get_page(self.query["limit"], self.decode_cursor())
        return Page(_attach_urls(queue.filter_readable(self.user, rows)), cursor)


class ItemDetailView(BaseView):
    """Get one item, pending or resolved."""

    operation_id = "get_item"
    serializer_class = ItemSerializer

    def get(self, request: Request, id: int) -> Response:
        item = get_object_or_404(queue.get_items(self.user), id)
        if not _attach_urls(queue.filter_readable(self.user, [item])):
            raise NotFound
        return Response(self.serialize(item))


class BatchView(BaseView):
    body_serializer_class: Any = ItemIdsSerializer
    serializer_class = ResultSerializer

    def perform_batch(self, items: list[Any]) -> BatchResult:
        raise NotImplementedError

    def post(self, request: Request) -> Response:
        result = self.perform_batch(self.body["items"])
        _attach_urls(result.succeeded)
        return Response(self.serialize(result))


class DecideView(BatchView):
    """Apply one decision to one or more items. A conflict on one item does not stop the rest."""

    operation_id = "decide"
    body_serializer_class = DecisionSerializer

    def perform_batch(self, items: list[Any]) -> BatchResult:
        return decisions.decide_items(
            self.user,
            {item["id"]: item["revision"] for item in items},
            self.body["action"],
            self.body["reason"],
            decision_id=self.body.get("decision"),
            confirmed=self.body["confirmed"],
        )


class UndoView(BatchView):
    """Undo decisions, which restores the posts and reopens the items."""

    operation_id = "undo"
    body_serializer_class = UndoSerializer

    def perform_batch(self, items: list[Any]) -> BatchResult:
        return decisions.undo_items(self.user, {item["id"]: item["decision"] for item in items})


class ClaimView(BatchView):
    """Reserve these items for the caller for a few minutes."""

    operation_id = "claim"

    def perform_batch(self, items: list[Any]) -> BatchResult:
        return claims.claim_items(self.user, list(dict.fromkeys(items)))


class ReleaseView(BatchView):
    """Release the caller's claims on these items."""

    operation_id = "release"

    def perform_batch(self, items: list[Any]) -> BatchResult:
        return claims.release_items(self.user, list(dict.fromkeys(items)))
