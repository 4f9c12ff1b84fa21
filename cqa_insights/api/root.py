"""The API's index, its OpenAPI schema, and its 404 response."""

from functools import cache
from importlib.metadata import version
from typing import Any

from django.urls import path, reverse
from drf_spectacular.generators import SchemaGenerator
from rest_framework.exceptions import NotFound
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from cqa_insights.api.base import BaseView


class UndocumentedView(BaseView):
    permission_classes = [AllowAny]
    schema = None


class IndexView(UndocumentedView):
    url_names = (
        *("schema", "questions", "trending", "needs_answer", "overlooked"),
        *("queue", "models", "health"),
    )

    def get(self, request: Request) -> Response:
        paths = {name: reverse(f"cqa_api:{name}") for name in self.url_names}
        return Response({name: request.build_absolute_uri(url) for name, url in paths.items()})


class SchemaView(UndocumentedView):
    def get(self, request: Request) -> Response:
        servers = [{"url": reverse("cqa_api:index").rstrip("/")}]
        return Response({**_generate_schema(), "servers": servers})


class NotFoundView(UndocumentedView):
    """Respond to an unknown path with JSON instead of the site's HTML page."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound


@cache
def _generate_schema() -> dict[str, Any]:
    from cqa_insights.api.urls import ROUTES  # circular at module level before Python 3.15

    patterns = [path(route, get_class().as_view()) for route, get_class in ROUTES.values()]
    schema = SchemaGenerator(patterns=patterns).get_schema(public=True)  # type: ignore[no-untyped-call]
    return {**schema, "info": {"title": "Q&A insights", "version": version("django-cqa-insights")}}
