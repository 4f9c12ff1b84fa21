"""The moderators' pages, mounted in the site's admin and in a separate `moderation_site`.

Permissions come from the forum, never from `is_staff`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.apps import apps
from django.contrib import admin, messages
from django.contrib.admin import AdminSite, ModelAdmin
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect

from cqa_insights.admin.views.base import ModerationView, is_fetch_request
from cqa_insights.admin.views.dashboard import DashboardView
from cqa_insights.admin.views.log import LogView
from cqa_insights.admin.views.models import ModelsView
from cqa_insights.admin.views.queue import QueueView
from cqa_insights.admin.views.settings import SettingsView
from cqa_insights.admin.views.thread import ThreadView
from cqa_insights.models import ReviewItem
from cqa_insights.review import permissions
from cqa_insights.review.links import SITE_NAME

View = Callable[..., HttpResponse]

ROUTES: dict[str, tuple[str, type[ModerationView]]] = {
    "queue": ("", QueueView),
    "dashboard": ("dashboard/", DashboardView),
    "thread": ("thread/<path:key>/", ThreadView),
    "settings": ("settings/", SettingsView),
    "models": ("models/", ModelsView),
    "log": ("log/", LogView),
}


class ModerationSite(AdminSite):
    """A site for moderators who are not staff. It uses the forum's login page."""

    def has_permission(self, request: HttpRequest) -> bool:
        return permissions.can_moderate(request.user)

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return never_cache(csrf_protect(login_required(view)))

    def get_urls(self) -> list[Any]:
        return _build_urls(self, {name: name for name in ROUTES})

    @property
    def urls(self) -> tuple[list[Any], str, str]:
        """The URLs, outside the "admin" namespace so that they never shadow the default site."""
        return self.get_urls(), self.name, self.name


class QueueAdmin(ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        names = {name: f"cqa_insights_{name}" for name in ROUTES}
        return _build_urls(self.admin_site, names | {"queue": "cqa_insights_reviewitem_changelist"})

    def has_module_permission(self, request: HttpRequest) -> bool:
        return permissions.can_moderate(request.user)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": True}

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # built-in views, such as autocomplete, do not filter by topic


def _build_urls(site: AdminSite, url_names: dict[str, str]) -> list[URLPattern]:
    return [
        path(route, _build_view(site, view_class, url_names["queue"]), name=url_names[name])
        for name, (route, view_class) in ROUTES.items()
    ]


def _build_view(site: AdminSite, view_class: type[ModerationView], root_url_name: str) -> View:
    @site.admin_view
    def render_page(request: HttpRequest, **kwargs: str) -> HttpResponse:
        if not permissions.can_moderate(request.user):
            raise PermissionDenied
        root_url = reverse(f"{site.name}:{root_url_name}")
        response: HttpResponse = view_class.as_view(site=site, root_url=root_url)(request, **kwargs)
        return response

    @wraps(render_page)
    def view(request: HttpRequest, **kwargs: str) -> HttpResponse:
        if request.method == "POST" and request.user.is_anonymous and not is_fetch_request(request):
            text = _("Your session had expired, so your last change was not saved.")
            messages.warning(request, text, fail_silently=True)
        return render_page(request, **kwargs)

    # `admin_view` redirects to this site's own login page, so LoginRequiredMiddleware must not.
    view.login_required = False  # type: ignore[attr-defined]
    return view


moderation_site = ModerationSite(name=SITE_NAME)

if apps.is_installed("django.contrib.admin"):
    admin.site.register(ReviewItem, QueueAdmin)
