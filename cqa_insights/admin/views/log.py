"""The audit log, newest first."""

from typing import Any

from django.utils.translation import gettext as _

from cqa_insights.admin.formatting import format_model_name, format_probability
from cqa_insights.admin.submission import parse_id
from cqa_insights.admin.views.base import ModerationView
from cqa_insights.forums import get_forum
from cqa_insights.models import AuditEntry
from cqa_insights.review import audit, queue
from cqa_insights.review.actions import get_action
from cqa_insights.utils.pagination import CursorPaginator

Event = AuditEntry.Event

PAGE_SIZE = 50
EVENT_COLORS = {"approve": "success", "remove": "danger", "hold": "warning", "undo": "primary"}
DECISION_EVENTS = (Event.APPROVE, Event.REMOVE)
MODERATOR_EVENTS = (Event.UNDO, Event.SETTINGS, Event.PROMOTE, Event.ROLL_BACK)


class LogView(ModerationView):
    template_name = "cqa_insights/admin/log.html"
    active_tab = "log/"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        forum, user = get_forum(), self.request.user
        after = parse_id(self.request.GET.get("after"))
        paginator = CursorPaginator(audit.get_entries(user), "-pk")
        entries, next_cursor = paginator.get_page(PAGE_SIZE, (after, after) if after else None)
        readable = set(queue.filter_readable(user, [entry.item for entry in entries if entry.item]))
        names = forum.author_names({entry.actor for entry in entries} - {""})
        urls = forum.urls({item.post for item in readable})
        return super().get_context_data(
            rows=[
                {
                    "entry": entry,
                    "actor_name": names.get(entry.actor),
                    "actor_note": _get_actor_note(entry, has_name=entry.actor in names),
                    "url": urls.get(entry.item.post) if entry.item else "",
                    **_describe_entry(entry),
                }
                for entry in entries
                if not entry.item or entry.item in readable
            ],
            first_url=self.get_page_url() if after else "",
            next_url=self.get_page_url(after=entries[-1].pk) if next_cursor else "",
        )


def _get_actor_note(entry: AuditEntry, has_name: bool) -> str:
    """Return the text that follows the actor's name, or replaces it if `has_name` is false."""
    if entry.event in DECISION_EVENTS and not entry.action and (has_name or not entry.actor):
        return _("In the forum")
    if has_name:
        return ""
    by_moderator = entry.actor or entry.event in (*DECISION_EVENTS, *MODERATOR_EVENTS)
    return _("A former moderator") if by_moderator else _("Automatic")


def _describe_entry(entry: AuditEntry) -> dict[str, Any]:
    action = get_action(entry.action) if entry.event in DECISION_EVENTS else None
    color = EVENT_COLORS.get(entry.event, "muted")
    return {
        "label": action.log_label if action else entry.get_event_display(),
        "color": "warning" if action and action.effect == "close" else color,
        "risk": "" if entry.risk is None else format_probability(entry.risk),
        "model_name": format_model_name(entry.version) if entry.item or entry.version else "",
    }
