"""The base class of the moderators' views."""

from functools import cached_property
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.messages import get_messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.generic import TemplateView

from cqa_insights.insights.health import HealthReport, check_health
from cqa_insights.review import permissions, queue, wording
from cqa_insights.review.links import SITE_NAME
from cqa_insights.utils.csp import get_csp_nonce

TABS = {
    "": _("Queue"),
    "dashboard/": _("Dashboard"),
    "settings/": _("Settings"),
    "models/": _("Models"),
    "log/": _("Log"),
}


class ModerationView(TemplateView):
    site: AdminSite = None  # type: ignore[assignment]
    root_url = ""  # the queue's URL, which prefixes those of the other pages
    active_tab = ""  # a key of `TABS`
    transient_parameters: tuple[str, ...] = ("after",)  # query parameters that links drop

    @cached_property
    def health(self) -> HealthReport:
        return check_health()

    @cached_property
    def can_configure(self) -> bool:
        return permissions.can_configure(self.request.user)

    def check_configure_permission(self) -> None:
        if not self.can_configure:
            raise PermissionDenied

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        is_moderation_site = self.site.name == SITE_NAME
        return super().get_context_data(
            tabs=TABS,
            nonce=get_csp_nonce(self.request),
            messages=get_messages(self.request),
            pending_count=wording.format_count(queue.count_pending_items(self.request.user)),
            username=self.request.user.get_username(),
            admin_url="" if is_moderation_site else reverse(f"{self.site.name}:index"),
            **kwargs,
        )

    def get_page_url(self, **changes: object) -> str:
        """Return the current URL without `transient_parameters`, with `changes` applied."""
        query = self.request.GET.copy()
        for name, value in {**dict.fromkeys(self.transient_parameters), **changes}.items():
            query.setlist(name, [str(value)] if value else [])
        return f"{self.request.path}?{query.urlencode()}".rstrip("?")


def is_fetch_request(request: HttpRequest) -> bool:
    """Return whether queue.js sent `request`, and so expects a fragment."""
    return request.headers.get("X-Requested-With") == "fetch"
