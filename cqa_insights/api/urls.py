"""The API's routes. On Python 3.15, DRF is not imported until the first API request."""

__lazy_modules__ = ["cqa_insights.api"]

from collections.abc import Callable
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from cqa_insights.api import advice, operations, posts, queue, root

type ViewClassGetter = Callable[[], Any]

# By URL name. Each lambda defers the import of its module.
ROUTES: dict[str, tuple[str, ViewClassGetter]] = {
    "index": ("", lambda: root.IndexView),
    "schema": ("schema/", lambda: root.SchemaView),
    "questions": ("questions/", lambda: posts.QuestionListView),
    "question": ("questions/<str:key>/", lambda: posts.QuestionDetailView),
    "answers": ("questions/<str:key>/answers/", lambda: posts.AnswerListView),
    "similar": ("questions/<str:key>/similar/", lambda: posts.SimilarListView),
    "trending": ("trending/", lambda: posts.TrendingListView),
    "needs_answer": ("needs-answer/", lambda: posts.NeedsAnswerListView),
    "overlooked": ("overlooked/", lambda: posts.OverlookedListView),
    "advice": ("advice/", lambda: advice.DraftCreateView),
    "draft": ("advice/<uuid:id>/", lambda: advice.DraftDetailView),
    "queue": ("queue/", lambda: queue.ItemListView),
    "item": ("queue/<int:id>/", lambda: queue.ItemDetailView),
    "decide": ("queue/decide/", lambda: queue.DecideView),
    "undo": ("queue/undo/", lambda: queue.UndoView),
    "claim": ("queue/claim/", lambda: queue.ClaimView),
    "release": ("queue/release/", lambda: queue.ReleaseView),
    "models": ("models/", lambda: operations.VersionListView),
    "promote": ("models/<int:id>/promote/", lambda: operations.PromoteView),
    "roll_back": ("models/<int:id>/roll-back/", lambda: operations.RollBackView),
    "health": ("health/", lambda: operations.HealthView),
}


def _build_lazy_view(get_view_class: ViewClassGetter) -> Callable[..., HttpResponseBase]:
    get_view = cache(lambda: get_view_class().as_view())

    @csrf_exempt  # like every DRF view: `SessionAuthentication` checks the token
    def view(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        response: HttpResponseBase = get_view()(request, **kwargs)
        return response

    vars(view)["login_required"] = False  # `login_not_required`, which Django 4.2 lacks
    return view


app_name = "cqa_api"
urlpatterns = [
    *(path(route, _build_lazy_view(getter), name=name) for name, (route, getter) in ROUTES.items()),
    re_path(r"^[\s\S]*/$", _build_lazy_view(lambda: root.NotFoundView)),
]
