"""The base views. They set every policy, so that the site's DRF defaults grant no access."""

from datetime import datetime
from functools import cached_property
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.core import signing
from django.db.models import QuerySet
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.metadata import SimpleMetadata
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView, exception_handler

from cqa_insights.api import policies
from cqa_insights.api.fields import MAX_ID, Serializer, TextField
from cqa_insights.api.openapi import OperationSchema
from cqa_insights.forums.base import User
from cqa_insights.insights import InsightReader
from cqa_insights.utils.pagination import Cursor, Page


class BaseView(APIView):
    permission_classes: Any = [policies.IsModerator]
    throttle_classes: Any = [policies.ApiThrottle]
    parser_classes = [policies.BoundedJSONParser]
    renderer_classes = [JSONRenderer]
    content_negotiation_class = DefaultContentNegotiation
    metadata_class = SimpleMetadata
    versioning_class = None
    schema: Any = OperationSchema()

    # These drive both the view and its OpenAPI operation.
    operation_id: str
    serializer_class: type[Serializer]  # of the response
    query_serializer_class: Any = None
    body_serializer_class: Any = None
    extra_responses: dict[int, type[Serializer]] = {}  # by status code

    def get_authenticators(self) -> Any:
        return policies.get_authenticators()

    def get_exception_handler(self) -> Any:
        return exception_handler

    def finalize_response(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        response = super().finalize_response(request, *args, **kwargs)
        add_never_cache_headers(response)  # it depends on the user
        return response

    @property
    def user(self) -> User:
        return self.request.user or AnonymousUser()

    @cached_property
    def reader(self) -> InsightReader:
        return InsightReader(self.user, policies.ApiVisibility(self.user))

    @cached_property
    def query(self) -> dict[str, Any]:
        """Validate the query string. DRF alone would ignore a repeated or empty parameter."""
        fields = self.query_serializer_class().fields
        list_names = {name for name in fields if isinstance(fields[name], serializers.ListField)}
        data = {
            name: values if name in list_names or len(values) > 1 else values[0]
            for name, values in self.request.query_params.lists()
        }
        return _validate_data(self.query_serializer_class(data=data))

    @cached_property
    def body(self) -> dict[str, Any]:
        return _validate_data(self.body_serializer_class(data=self.request.data))

    def get_serializer_context(self) -> dict[str, Any]:
        return {}

    def serialize(self, instance: Any, many: bool = False) -> Any:
        context = self.get_serializer_context()
        return self.serializer_class(instance, many=many, context=context).data


class PageQuerySerializer(Serializer):
    limit = serializers.IntegerField(min_value=1, max_value=100, default=20)
    cursor = TextField(default="", help_text="From the `next` link of the previous page.")


class ListView(BaseView):
    """A paginated list. Its cursors are signed with its path, so no other list accepts them."""

    query_serializer_class: Any = PageQuerySerializer

    def get_page(self) -> Page[Any]:
        raise NotImplementedError

    def get(self, request: Request, **kwargs: Any) -> Response:
        rows, cursor = self.get_page()
        next_url = cursor and self.build_page_url(cursor)
        return Response({"next": next_url, "results": self.serialize(rows, many=True)})

    def decode_cursor(self) -> Cursor | None:
        token, signer = self.query["cursor"], signing.Signer(salt=self.request.path)
        try:
            return signer.unsign_object(token) if token else None
        except signing.BadSignature:
            raise NotFound(gettext("That cursor is not from this list.")) from None

    def build_page_url(self, cursor: Cursor) -> str:
        values = [str(value) if isinstance(value, datetime) else value for value in cursor]
        token = signing.Signer(salt=self.request.path).sign_object(values)
        return replace_query_param(self.request.build_absolute_uri(), "cursor", token)


def get_object_or_404(queryset: QuerySet[Any], pk: int) -> Any:
    """Unlike Django's shortcut, name no model in the error, and accept a `pk` that overflows."""
    if pk > MAX_ID or not (instance := queryset.filter(pk=pk).first()):
        raise NotFound
    return instance


def _validate_data(serializer: Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
