"""Authentication, permissions, visibility, throttles and the request size limit."""

from collections.abc import Collection
from io import BytesIO
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.contrib.auth import middleware
from django.urls import Resolver404, get_script_prefix, resolve
from django.utils.crypto import constant_time_compare
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import JSONParser
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.throttling import UserRateThrottle

from cqa_insights.conf import get_config
from cqa_insights.forums import get_forum
from cqa_insights.insights.rows import InsightRow
from cqa_insights.insights.visibility import Visibility
from cqa_insights.review import permissions

MAX_REQUEST_BYTES = 256 * 1024


def get_authenticators() -> list[BaseAuthentication]:
    """Return the site's authenticators, then sessions. DRF's default would accept Basic auth."""
    is_configured = "DEFAULT_AUTHENTICATION_CLASSES" in getattr(settings, "REST_FRAMEWORK", {})
    classes: list[Any] = list(api_settings.DEFAULT_AUTHENTICATION_CLASSES) if is_configured else []
    return [cls() for cls in dict.fromkeys([*classes, SessionAuthentication])]


class IsModerator(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return permissions.can_moderate(view.user)


class CanConfigure(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return permissions.can_configure(view.user)


class HasHealthToken(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        token, header = get_config().health_token, request.headers.get("X-Health-Token", "")
        return bool(token) and constant_time_compare(token, header)


class ApiVisibility(Visibility):
    """Hide posts whose pages `LoginRequiredMiddleware` protects, as the API is exempt from it."""

    def get_visible_keys(self, rows: Collection[InsightRow]) -> set[str]:
        keys = super().get_visible_keys(rows)
        if not keys or self.user.is_authenticated or not _has_login_middleware():
            return keys
        return {key for key, url in get_forum().urls(keys).items() if _is_login_exempt(url)}


def _has_login_middleware() -> bool:
    base = getattr(middleware, "LoginRequiredMiddleware", ())  # new in Django 5.1
    factories = map(import_string, settings.MIDDLEWARE)
    return any(isinstance(factory, type) and issubclass(factory, base) for factory in factories)


def _is_login_exempt(url: str) -> bool:
    path = unquote(urlsplit(url).path).removeprefix(get_script_prefix().rstrip("/"))
    try:
        return not getattr(resolve(path).func, "login_required", True)
    except Resolver404:
        return False


class ApiThrottle(UserRateThrottle):
    """Throttle by user, or by IP address for anonymous callers."""

    scope = "cqa_api"

    def get_rate(self) -> str:
        return f"{get_config().api_per_minute}/minute"

    def get_ident(self, request: Request) -> str:
        """Ignore `X-Forwarded-For`, which any client can set, unless `NUM_PROXIES` is set."""
        if api_settings.NUM_PROXIES is None:
            return str(request.META.get("REMOTE_ADDR", ""))
        return super().get_ident(request)


class AdviceThrottle(ApiThrottle):
    scope = "cqa_advice"

    def get_rate(self) -> str:
        return f"{get_config().advice_per_minute}/minute"


class RequestTooLargeError(APIException):
    status_code = 413
    default_detail = _("The request is larger than 256 KiB.")


class BoundedJSONParser(JSONParser):
    def parse(self, stream: IO[Any], *args: Any, **kwargs: Any) -> Any:
        if len(body := stream.read(MAX_REQUEST_BYTES + 1)) > MAX_REQUEST_BYTES:
            raise RequestTooLargeError
        try:
            return super().parse(BytesIO(body), *args, **kwargs)
        except RecursionError:
            raise ParseError(_("The JSON is nested too deeply.")) from None
