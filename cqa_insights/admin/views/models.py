"""The model versions and training runs, with promotion and rollback."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _

from cqa_insights.admin.formatting import format_age, format_model_name, format_probability
from cqa_insights.admin.submission import parse_id
from cqa_insights.admin.views.base import ModerationView
from cqa_insights.ml.predictions import ModelCard, Verdict
from cqa_insights.models import AuditEntry, ModelVersion, TrainingRun, versions
from cqa_insights.models.base import atomic
from cqa_insights.review import audit

MAX_LIST_LENGTH = 10
# Translations. A head or a kind of example that has none is displayed by its identifier.
HEAD_TITLES = {
    "forecast": _("Answer forecasts"),
    "ranker": _("Answer ranking"),
    "removal": _("Risk of removal"),
    "popularity": _("Popularity"),
}
EXAMPLE_NAMES = (
    gettext_noop("answered questions"),
    gettext_noop("kept or removed questions"),
    gettext_noop("kept questions"),
    gettext_noop("outcomes"),
    gettext_noop("popular questions"),
    gettext_noop("questions older than a day"),
    gettext_noop("questions with a final score"),
    gettext_noop("removed questions"),
    gettext_noop("threads whose answers differ in score"),
)
CAUSES = {
    "better": _("Better than the model before"),
    "not_better": _("Not clearly better, so not replaced"),
    "too_few_outcomes": _("Too few outcomes to judge"),
    "new_encoder": _("Retrained for a new encoder"),
    "first_model": _("The first of its kind"),
}


class ModelsView(ModerationView):
    template_name = "cqa_insights/admin/models.html"
    active_tab = "models/"

    def post(self, request: HttpRequest) -> HttpResponse:
        self.check_configure_permission()
        version = get_object_or_404(ModelVersion, pk=parse_id(request.POST.get("version")))
        is_promotion = request.POST.get("action") == AuditEntry.Event.PROMOTE
        event = AuditEntry.Event.PROMOTE if is_promotion else AuditEntry.Event.ROLL_BACK
        try:
            with atomic():
                (versions.promote_version if is_promotion else versions.roll_back_version)(version)
                audit.log_event(request.user, event, version=version.pk)
        except versions.VersionError as error:
            messages.error(request, str(error), fail_silently=True)
        else:
            name = format_model_name(live.pk if (live := versions.get_live_version()) else None)
            messages.success(request, _("%s is now live.") % name, fail_silently=True)
        return HttpResponseRedirect(request.path)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        live = versions.get_live_version()
        listed = list(ModelVersion.objects.order_by("-pk")[:MAX_LIST_LENGTH])
        listed += [live] if live and live not in listed else []
        models = [_describe_model(version.card, version, version == live) for version in listed]
        if not live and (starter_card := versions.get_live_card()):
            models.insert(0, _describe_model(starter_card, None, is_live=True))
        runs = [
            {
                "run": run,
                "age": format_age(run.started_at),
                "heads": [_describe_head(*entry) for entry in run.verdicts.items()],
            }
            for run in TrainingRun.objects.order_by("-started_at")[:MAX_LIST_LENGTH]
        ]
        return super().get_context_data(models=models, runs=runs)


def _describe_model(card: ModelCard, version: ModelVersion | None, is_live: bool) -> dict[str, Any]:
    """Return the template context of a model. `version` is None for the starter."""
    return {
        "name": format_model_name(version.pk if version else None),
        "version": version,
        "is_live": is_live,
        "card": card,
        "threshold": format_probability(card.threshold),
        "heads": [
            {"card": head_card, **_describe_head(name, card.verdicts.get(name))}
            for name, head_card in card.heads.items()
        ],
    }


def _describe_head(name: str, verdict: Verdict | None) -> dict[str, Any]:
    context = {"name": HEAD_TITLES.get(name, name.replace("_", " ").capitalize())}
    if not verdict:
        return {**context, "verdict": None}
    missing = {gettext(kind): count for kind, count in verdict.missing.items()}
    return {**context, "verdict": verdict, "cause": CAUSES[verdict.cause], "missing": missing}
