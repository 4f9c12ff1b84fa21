"""Preservation of submitted text when a session or CSRF token expires."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views import csrf

type View = Callable[..., HttpResponse]

SESSION_KEY = "forum_draft"


class DraftForm(forms.Form):
    title = forms.CharField()
    body = forms.CharField(label="Your text", widget=forms.Textarea({"dir": "auto"}))
    topic = forms.CharField(widget=forms.HiddenInput)


def login_required_keeping_draft(view: View) -> View:
    """Require a login, and keep the submitted text in the session, which the login preserves."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            if fields := _get_submitted_fields(request):
                request.session[SESSION_KEY] = {request.path: fields}
            return redirect_to_login(request.path)
        if request.method == "POST" and get_draft(request, request.path):
            del request.session[SESSION_KEY]
        return view(request, **kwargs)

    return wrapper


def get_draft(request: HttpRequest, path: str) -> dict[str, str]:
    """Return the fields that were submitted to `path` before the login."""
    return dict(request.session.get(SESSION_KEY, {}).get(path, {}))


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Render the submitted text in a form with a new token. Nothing is saved."""
    fields, route = _get_submitted_fields(request), request.resolver_match
    if not (fields and route and route.namespace == "forum"):
        return csrf.csrf_failure(request, reason)
    form = DraftForm(initial=fields)
    form.fields = {name: form.fields[name] for name in fields}
    context = {"form": form, "action": "Post", "notice": "The page had expired. Post it again."}
    return render(request, "forum/form.html", context, status=403)


def _get_submitted_fields(request: HttpRequest) -> dict[str, str]:
    return {name: str(request.POST[name]) for name in DraftForm.base_fields if name in request.POST}
