"""Model versions and health."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from cqa_insights.api import policies
from cqa_insights.api.base import BaseView, ListView, get_object_or_404
from cqa_insights.api.fields import Serializer, UTCDateTimeField
from cqa_insights.api.openapi import ErrorSerializer
from cqa_insights.insights.health import check_health
from cqa_insights.models import AuditEntry, ModelVersion, versions
from cqa_insights.models.base import atomic
from cqa_insights.review import audit
from cqa_insights.utils.pagination import CursorPaginator, Page


class VersionSerializer(Serializer):
    id = serializers.IntegerField()
    live = serializers.SerializerMethodField()
    created_at = UTCDateTimeField()
    promoted_at = UTCDateTimeField(allow_null=True)
    fault = serializers.CharField(allow_blank=True, help_text="Why workers cannot load it.")
    card = serializers.DictField(source="card_data")

    def get_live(self, version: ModelVersion) -> bool:
        return bool(version == self.context["live_version"])


class ProblemSerializer(Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    fix = serializers.CharField()
    serious = serializers.BooleanField()


class HealthSerializer(Serializer):
    ok = serializers.BooleanField()
    backlog = serializers.IntegerField(help_text="Changed threads pending scoring.")
    oldest_unscored_at = UTCDateTimeField(allow_null=True)
    backfill = serializers.IntegerField(help_text="Threads pending backfill.")
    failing = serializers.IntegerField()
    last_sweep_at = UTCDateTimeField(allow_null=True)
    last_training_at = UTCDateTimeField(allow_null=True)
    last_training_outcome = serializers.CharField(allow_blank=True)
    live_version = serializers.IntegerField(allow_null=True, help_text="Null for the starter.")
    problems = ProblemSerializer(many=True)


class VersionView(BaseView):
    serializer_class = VersionSerializer

    def get_serializer_context(self) -> dict[str, Any]:
        return {"live_version": versions.get_live_version()}


class VersionListView(VersionView, ListView):
    """List the stored versions, newest first. While none is live, the starter model is used."""

    operation_id = "list_models"

    def get_page(self) -> Page[ModelVersion]:
        paginator = CursorPaginator(ModelVersion.objects.all(), "-pk")
        return paginator.get_page(self.query["limit"], self.decode_cursor())


class VersionUpdateView(VersionView):
    permission_classes = [policies.CanConfigure]
    extra_responses = {409: ErrorSerializer}
    audit_event: str
    perform_update: Any  # takes the `ModelVersion`

    def post(self, request: Request, id: int) -> Response:
        version = get_object_or_404(ModelVersion.objects.all(), id)
        try:
            with atomic():
                self.perform_update(version)
                audit.log_event(self.user, self.audit_event, version=id)
        except versions.VersionError as error:
            return Response({"detail": str(error)}, status=409)
        version.refresh_from_db(fields=["promoted_at"])
        return Response(self.serialize(version))


class PromoteView(VersionUpdateView):
    """Make this version live."""

    operation_id = "promote"
    audit_event = AuditEntry.Event.PROMOTE
    perform_update = staticmethod(versions.promote_version)


class RollBackView(VersionUpdateView):
    """Roll back this version, which must be live, to the previous one."""

    operation_id = "roll_back"
    audit_event = AuditEntry.Event.ROLL_BACK
    perform_update = staticmethod(versions.roll_back_version)


class HealthView(BaseView):
    """Run the health checks. A monitor sends the `HEALTH_TOKEN` setting as `X-Health-Token`."""

    operation_id = "get_health"
    permission_classes = [policies.HasHealthToken | policies.IsModerator]
    serializer_class = HealthSerializer
    extra_responses = {503: HealthSerializer}

    def get(self, request: Request) -> Response:
        report = check_health()
        return Response(self.serialize(report), status=200 if report.ok else 503)
