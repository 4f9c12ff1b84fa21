"""Derive each OpenAPI operation from the attributes of its view."""

from functools import cache
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse, inline_serializer
from rest_framework import serializers

from cqa_insights.api.fields import Serializer


class ErrorSerializer(Serializer):
    detail = serializers.CharField()


ERROR_RESPONSES = {
    400: OpenApiResponse(dict, "The request is malformed. Messages are keyed by field."),
    401: OpenApiResponse(ErrorSerializer, "Authentication is required."),
    403: OpenApiResponse(ErrorSerializer, "Not authenticated, or not permitted."),
    404: OpenApiResponse(ErrorSerializer, "Unknown, not scored yet, or not visible to the caller."),
    413: OpenApiResponse(ErrorSerializer, "The request is too large."),
    415: OpenApiResponse(ErrorSerializer, "The request is not JSON."),
    429: OpenApiResponse(ErrorSerializer, "Too many requests. See Retry-After."),
}


class OperationSchema(AutoSchema):
    view: Any

    def get_operation_id(self) -> str:
        return str(self.view.operation_id)

    def get_override_parameters(self) -> list[Any]:
        return [self.view.query_serializer_class] if self.view.query_serializer_class else []

    def get_request_serializer(self) -> Any:
        return self.view.body_serializer_class

    def get_response_serializers(self) -> Any:
        serializer = self.view.serializer_class
        if hasattr(self.view, "get_page"):
            serializer = _build_page_serializer(serializer)
        return {200: serializer, **ERROR_RESPONSES, **self.view.extra_responses}


@cache
def _build_page_serializer(row_class: type[Serializer]) -> Serializer:
    fields = {"next": serializers.URLField(allow_null=True), "results": row_class(many=True)}
    return inline_serializer(f"{row_class.__name__.removesuffix('Serializer')}Page", fields)
