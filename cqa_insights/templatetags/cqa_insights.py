"""The template tags. With `bare=True`, a tag returns its value instead of markup."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from itertools import chain
from typing import Any

from django import template
from django.conf import settings
from django.db.models import Model
from django.middleware.csrf import get_token
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import escape, format_html

from cqa_insights.conf import get_config
from cqa_insights.insights import PostSummary
from cqa_insights.insights.forecasts import compute_sparkline_points
from cqa_insights.insights.rankings import Ranking
from cqa_insights.models import QuestionInsight
from cqa_insights.models.base import now
from cqa_insights.review import links, permissions, queue, wording
from cqa_insights.templatetags import request_state
from cqa_insights.templatetags.request_state import RequestState, register_tag, render_tag_template
from cqa_insights.utils.csp import get_csp_nonce
from cqa_insights.utils.locks import read_with_lock_timeout

TAGS = request_state.TAGS  # filled by the decorators below
HIGHLIGHT_THRESHOLD = 0.5  # the probability from which a badge is highlighted


@register_tag
def cqa_styles(state: RequestState) -> str:
    url = static("cqa_insights/tags.css")
    return format_html('<link rel="stylesheet" href="{}"{}>', url, _format_nonce(state.request))


@register_tag
def cqa_prefetch(state: RequestState, *posts: Any) -> str:
    """Prefetch insights. Each of `posts` is a post or an iterable of posts."""
    groups = ([group] if isinstance(group, Model) else group or () for group in posts)
    state.reader.prefetch(map(state.get_key, chain.from_iterable(groups)))
    return ""


@register_tag
def cqa_insight(state: RequestState, post: Any) -> PostSummary | None:
    summary = state.reader.get_post(state.get_key(post))
    return summary and _copy_for_template(state, summary)


@register_tag
def cqa_popularity(
    state: RequestState, question: Any, minimum: float = 0, bare: bool = False
) -> Any:
    summary = state.reader.get_question(state.get_key(question))
    probability = summary.popularity if summary and summary.popularity >= minimum else None
    return probability if bare else _render_probability_badge(state, "popularity", probability)


@register_tag
def cqa_risk(state: RequestState, post: Any, minimum: float = 0, bare: bool = False) -> Any:
    risk = state.reader.get_risk(state.get_key(post))
    probability = risk if risk is not None and risk >= minimum else None
    return probability if bare else _render_probability_badge(state, "risk", probability)


@register_tag
def cqa_forecast(state: RequestState, question: Any, bare: bool = False) -> str:
    summary = state.reader.get_question(state.get_key(question))
    words = summary.words if summary else ""
    return words if bare or not words else state.render_badge("forecast", words=words)


@register_tag
def cqa_sparkline(state: RequestState, question: Any, bare: bool = False) -> Any:
    summary = state.reader.get_question(state.get_key(question))
    forecast = summary.forecast if summary else None
    points = compute_sparkline_points(forecast, now()) if forecast else {}
    return points if bare else render_tag_template("sparkline", **points) if points else ""


@partial(register_tag, fallback=lambda answers: list(answers or ()))
def cqa_ranked(state: RequestState, answers: Iterable[Model] | None) -> list[Model]:
    return state.reader.rank_answers(answers or ())


@register_tag
def cqa_overlooked(state: RequestState, answer: Any, bare: bool = False) -> Any:
    summary = state.reader.get_answer(state.get_key(answer))
    overlooked = bool(summary and summary.overlooked)
    return overlooked if bare else state.render_badge("overlooked") if overlooked else ""


@register_tag
def cqa_trending(state: RequestState, limit: int = 5, topic: Any = "", bare: bool = False) -> Any:
    summaries = state.reader.list_trending(int(limit), str(topic or ""))
    return _render_list(state, "trending", summaries, bare)


@register_tag
def cqa_needs_answer(
    state: RequestState, limit: int = 5, topic: Any = "", bare: bool = False
) -> Any:
    summaries = state.reader.list_unanswered(int(limit), str(topic or ""))
    return _render_list(state, "needs_answer", summaries, bare)


@register_tag
def cqa_similar(state: RequestState, question: Any, limit: int = 5, bare: bool = False) -> Any:
    summaries = state.reader.list_similar(state.get_key(question), int(limit))
    return _render_list(state, "similar", summaries, bare)


@register_tag
def cqa_queue_count(state: RequestState, bare: bool = False) -> Any:
    if not permissions.can_moderate(state.user):
        return None if bare else ""
    with read_with_lock_timeout(QuestionInsight):
        count = queue.count_pending_items(state.user)
    values = {"count": wording.format_count(count), "url": links.get_queue_url()}
    return count if bare else render_tag_template("queue_count", **values)


@register_tag
def cqa_advice(state: RequestState, title: str = "id_title", body: str = "id_body") -> str:
    """Render advice for the form fields whose element ids are `title` and `body`."""
    if not state.user.is_authenticated:
        return ""
    return render_tag_template(
        "advice",
        url=reverse("cqa_api:advice"),
        title=title,
        body=body,
        csrf_header=settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-"),
        token=get_token(state.request),
        per_minute=get_config().advice_per_minute,
        nonce=_format_nonce(state.request),
    )


def _format_nonce(request: Any) -> str:
    return format_html(' nonce="{}"', nonce) if (nonce := get_csp_nonce(request)) else ""


def _render_probability_badge(state: RequestState, name: str, probability: float | None) -> str:
    if probability is None:
        return ""
    is_high = probability >= HIGHLIGHT_THRESHOLD
    return state.render_badge(name, percent=round(100 * probability), high=is_high)


def _render_list(state: RequestState, name: str, posts: Iterable[PostSummary], bare: bool) -> Any:
    rows = [_copy_for_template(state, summary) for summary in posts]
    return rows if bare else render_tag_template(name, rows=rows) if rows else ""


def _copy_for_template(state: RequestState, summary: PostSummary) -> PostSummary:
    """Return a copy of `summary` with escaped text, whose lazy queries cannot raise."""
    summary = copy(summary)
    summary.title, summary.url = escape(summary.title), escape(summary.url)
    summary.get_ranking = partial(state.call_with_fallback, summary.get_ranking, Ranking)
    return summary


register = template.Library()
for name, function in TAGS.items():
    register.simple_tag(function, takes_context=True, name=name)
