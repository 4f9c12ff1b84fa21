"""Advice on a draft question. No request blocks on a worker: the client posts, then polls."""

from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from cqa_insights.api import policies
from cqa_insights.api.base import BaseView
from cqa_insights.api.fields import Serializer, TextField
from cqa_insights.broker.publisher import publish_task
from cqa_insights.models import Draft
from cqa_insights.models.base import get_database_alias

MAX_SIMILAR_QUESTIONS = 5
# These cover formatting only. Spam signals and the removal model's reasons are never exposed,
# because a spammer could use them as an oracle to tune a post.
SUGGESTIONS = {
    "title": _("Make the title a whole question, so that those who know the answer open it."),
    "short": _("Add detail: what you want, what you have tried, and what happened."),
    "shouting": _("Use fewer capital letters."),
    "paragraphs": _("Break the text into paragraphs, so that it is easier to read."),
}


class DraftTextSerializer(Serializer):
    title = TextField(max_length=500, default="")
    body = TextField(max_length=10_000, default="")


class LinkSerializer(Serializer):
    key = serializers.CharField()
    title = serializers.CharField(allow_blank=True)
    url = serializers.CharField(allow_blank=True)
    closed = serializers.BooleanField()


class SuggestionSerializer(Serializer):
    code = serializers.CharField()
    message = serializers.CharField()


class AdviceSerializer(Serializer):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(["waiting", "ready", "unavailable"])
    similar = LinkSerializer(many=True)
    suggestions = SuggestionSerializer(many=True)


class DraftView(BaseView):
    permission_classes = [IsAuthenticated]
    serializer_class = AdviceSerializer

    @property
    def author(self) -> str:
        return self.reader.forum.author_key(self.user)

    def build_response(self, draft_id: UUID, draft: Draft | None) -> Response:
        advice = {"id": draft_id, "state": "unavailable", "similar": [], "suggestions": []}
        if draft:
            advice |= {
                "state": "ready" if draft.ready else "waiting",
                "similar": self.reader.filter_neighbours(draft.similar, MAX_SIMILAR_QUESTIONS),
                "suggestions": [{"code": c, "message": SUGGESTIONS[c]} for c in draft.suggestions],
            }
        return Response(self.serialize(advice))


class DraftCreateView(DraftView):
    """Submit a draft for advice, replacing the caller's previous one. Poll for it by its id."""

    operation_id = "send_draft"
    body_serializer_class = DraftTextSerializer
    throttle_classes = [policies.AdviceThrottle]

    def post(self, request: Request) -> Response:
        draft = Draft(author=self.author, **self.body)
        draft_id = draft.id  # `delete` clears it
        (Draft.objects.expired() | Draft.objects.filter(author=self.author)).delete()
        draft.save(force_insert=True)

        def publish_or_delete() -> None:
            if not publish_task("cqa_insights.advise"):
                draft.delete()

        transaction.on_commit(publish_or_delete, using=get_database_alias(), robust=True)
        return self.build_response(draft_id, draft if draft.pk else None)


class DraftDetailView(DraftView):
    """Get a draft's advice. Ready advice is returned once. A draft expires after 20 seconds."""

    operation_id = "collect_advice"

    def get(self, request: Request, id: UUID) -> Response:
        queryset = Draft.objects.filter(pk=id, author=self.author)
        draft = queryset.unexpired().first()
        if not draft or draft.ready:
            queryset.delete()
        return self.build_response(id, draft)
