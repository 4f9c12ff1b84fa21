"""The forms for the queue's filters and its settings."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from cqa_insights.forums import get_forum
from cqa_insights.models import ReviewItem, ReviewPolicy, ThreadTopic
from cqa_insights.review import holds, wording

Source = ReviewItem.Source


def _build_choice_field(label: Any, empty_label: Any, choices: dict[str, Any]) -> forms.ChoiceField:
    options = [("", empty_label), *choices.items()]
    widget = forms.Select({"aria-label": label})
    return forms.ChoiceField(choices=options, required=False, widget=widget)


def _build_text_field(label: Any, input_type: str) -> forms.CharField:
    widget = forms.TextInput({"aria-label": label, "placeholder": label, "type": input_type})
    return forms.CharField(max_length=200, required=False, widget=widget)


def _build_integer_field(label: Any, minimum: int, maximum: int) -> forms.IntegerField:
    widget = forms.NumberInput({"aria-label": label})
    return forms.IntegerField(label=label, min_value=minimum, max_value=maximum, widget=widget)


class QueueFilterForm(forms.Form):
    search = _build_text_field(_("Search posts and authors"), "search")
    topic = _build_text_field(_("Topic"), "text")
    kind = _build_choice_field(_("Kind"), _("Any kind"), dict(ReviewItem.Kind.choices))
    reason = _build_choice_field(
        _("Reason"),
        _("Any reason"),
        {**wording.REASONS, "report": Source.REPORT.label, "sample": Source.SAMPLE.label},
    )
    age = _build_choice_field(
        _("Age"),
        _("Any age"),
        {"hour": _("Last hour"), "day": _("Last day"), "week": _("Last week"), "older": _("Older")},
    )


class TopicsField(forms.CharField):
    """A list of topics, one per line, as a forum may have too many for a select widget."""

    widget = forms.Textarea({"rows": 2})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return sorted({line.strip() for line in super().clean(value).splitlines()} - {""})


class PolicyForm(forms.ModelForm):  # type: ignore[type-arg]
    per_day = _build_integer_field(_("Posts to review a day"), 1, 100_000)
    precision_percent = _build_integer_field(_("Percent of flags that should be real"), 1, 99)
    sample_percent = _build_integer_field(_("Percent of unflagged posts to spot-check"), 0, 20)
    hold_hours = _build_integer_field(_("Hours until a hidden post shows again"), 1, 168)
    exempt_groups = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    exempt_topics = TopicsField(label=_("Exempt topics"), required=False, max_length=20_000)

    class Meta:
        model = ReviewPolicy
        fields = [
            *("strategy", "per_day", "precision_percent", "exempt_groups", "exempt_topics"),
            *("paused", "sample_percent", "hold", "hold_hours"),
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups: Any = self.fields["exempt_groups"]
        groups.choices = [(name, name) for name in get_forum().groups()]
        self.is_hold_available = holds.is_available()
        self.fields["hold"].disabled = not (self.is_hold_available or self.instance.hold)

    def clean_exempt_topics(self) -> list[str]:
        names: list[str] = self.cleaned_data["exempt_topics"]
        for name in set(names) - set(self.instance.exempt_topics):
            if not ThreadTopic.objects.filter(name=name).exists():
                raise forms.ValidationError(_("No question has the topic “%s”.") % name)
        return names
