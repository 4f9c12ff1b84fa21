from typing import Any

from django import forms

from example_site.forum.access import RequestUser, get_visible_topics
from example_site.forum.models import Answer, Question


class QuestionForm(forms.ModelForm):  # type: ignore[type-arg]
    topic = forms.ModelChoiceField(None, empty_label=None)  # type: ignore[var-annotated]

    class Meta:
        model = Question
        fields = ["title", "body", "topic"]
        labels = {"body": "Details"}
        widgets = {
            "title": forms.TextInput({"dir": "auto"}),
            "body": forms.Textarea({"dir": "auto"}),
        }

    def __init__(self, user: RequestUser, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["topic"].queryset = get_visible_topics(user)  # type: ignore[attr-defined]


class AnswerForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Answer
        fields = ["body"]
        labels = {"body": "Your answer"}
        widgets = {"body": forms.Textarea({"dir": "auto", "rows": 6})}


class CommentForm(forms.Form):
    body = forms.CharField(max_length=600)
