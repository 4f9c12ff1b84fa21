"""The queue's settings, with a preview of their effect on recent posts."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from cqa_insights.admin import plots
from cqa_insights.admin.formatting import format_percent, format_probability
from cqa_insights.admin.forms import PolicyForm
from cqa_insights.admin.views.base import ModerationView
from cqa_insights.models import AuditEntry, ReviewPolicy
from cqa_insights.models.base import atomic
from cqa_insights.review import accuracy, audit, digest, holds, thresholds


class SettingsView(ModerationView):
    template_name = "cqa_insights/admin/settings.html"
    active_tab = "settings/"

    def post(self, request: HttpRequest) -> HttpResponse:
        action = request.POST.get("action")
        if action == "subscribe":
            digest.subscribe(request.user, request.build_absolute_uri(self.root_url))
        elif action == "unsubscribe":
            digest.unsubscribe(request.user)
        else:
            self.check_configure_permission()
            form = PolicyForm(request.POST, instance=ReviewPolicy.get_current())
            if not form.is_valid() or action != "save":
                return self.render_to_response(self.get_context_data(form=form))
            self._save_policy(form)
        messages.success(request, _("Saved."), fail_silently=True)
        return HttpResponseRedirect(request.path)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = kwargs.get("form") or PolicyForm(instance=ReviewPolicy.get_current())
        policy, user = form.instance, self.request.user
        window = thresholds.load_score_window(policy)
        policy.threshold = thresholds.compute_threshold(policy, window)
        preview = window.preview_threshold(thresholds.get_active_threshold(policy))
        missing_count = max(thresholds.MIN_REMOVALS - window.removed, 0)
        return super().get_context_data(
            form=form,
            window=window,
            day_count=round(window.days),
            preview=preview,
            threshold=format_probability(preview.threshold),
            precision=format_percent(preview.precision),
            missing_removal_count=missing_count,
            chart=None if missing_count else plots.plot_threshold_tradeoff(window, preview),
            can_hide=bool(holds.get_hide_action()),
            high_risk_precision=accuracy.load_report().high_risk_precision,
            email_address=digest.get_email_address(user),
            is_subscribed=digest.is_subscribed(user),
        )

    def _save_policy(self, form: PolicyForm) -> None:
        policy = form.instance
        window = thresholds.load_score_window(policy)
        policy.threshold = thresholds.compute_threshold(policy, window)
        changes = [name for name in form.fields if getattr(policy, name) != form.initial[name]]
        with atomic():
            policy.save()
            note = ", ".join(f"{name} = {getattr(policy, name)}" for name in changes)
            audit.log_event(self.request.user, AuditEntry.Event.SETTINGS, note=note)
