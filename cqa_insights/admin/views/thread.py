"""One thread: its answers so far, the forecast, and each answer's influence."""

from collections.abc import Collection
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect

from cqa_insights.admin.formatting import format_age, format_percent, format_probability
from cqa_insights.admin.plots import plot_thread
from cqa_insights.admin.text import build_preview
from cqa_insights.admin.views.base import ModerationView
from cqa_insights.forums import get_forum
from cqa_insights.history.text import sanitize_text
from cqa_insights.insights import InsightReader
from cqa_insights.insights.eligibility import ELIGIBLE, RISK_LIMIT
from cqa_insights.insights.forecasts import DAY_HOURS, WEEK_HOURS
from cqa_insights.models import AnswerInsight, LedgerPost, QuestionInsight, ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review.flagging import request_review

MAX_LISTED_ANSWERS = 50


class ThreadView(ModerationView):
    template_name = "cqa_insights/admin/thread.html"
    active_tab = "dashboard/"

    def post(self, request: HttpRequest, key: str) -> HttpResponse:
        if not request_review(request.user, sanitize_text(request.POST.get("post", ""))):
            raise Http404
        return HttpResponseRedirect(self.root_url)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        forum, reader = get_forum(), InsightReader(self.request.user)
        question = reader.get_question(sanitize_text(kwargs["key"]))
        if not question:
            raise Http404
        undeleted_posts = LedgerPost.objects.filter(thread=question.key, deleted=False)
        times = dict(undeleted_posts.values_list("pk", "posted_at"))
        answers = [answer for answer in reader.list_answers(question.key) if answer.key in times]
        posts = undeleted_posts.in_bulk([answer.key for answer in answers[:MAX_LISTED_ANSWERS]])
        urls = forum.urls([question.key, *posts])
        names = forum.author_names({post.author for post in posts.values()} - {""})
        arrivals = sorted((times[answer.key], answer.influence) for answer in answers)
        forecast = question.forecast
        is_moderator = reader.get_risk(question.key) is not None

        def format_risk(key: str) -> str:
            return "" if (risk := reader.get_risk(key)) is None else format_probability(risk)

        return super().get_context_data(
            question=question,
            url=urls.get(question.key),
            age=format_age(question.asked_at),
            risk=format_risk(question.key),
            popularity=format_probability(question.popularity),
            outlooks=[forecast.get_outlook(h, now()) for h in (DAY_HOURS, WEEK_HOURS) if forecast],
            chart=plot_thread(question.asked_at, arrivals, forecast),
            demoted_keys=_find_demoted_posts([question.key, *posts]) if is_moderator else (),
            unlisted_count=len(answers) - len(posts),
            answers=[
                {
                    "summary": answer,
                    "post": post,
                    "preview": build_preview(post.body, post.format),
                    "url": urls.get(answer.key),
                    "author_name": names.get(post.author),
                    "age": format_age(post.posted_at),
                    "influence": format_percent(answer.influence),
                    "risk": format_risk(answer.key),
                }
                for answer in answers
                if (post := posts.get(answer.key))
            ],
        )


def _find_demoted_posts(keys: Collection[str]) -> set[str]:
    """Return those of `keys` that are demoted for their risk, yet neither queued nor removed."""
    states = (ReviewItem.State.OPEN, ReviewItem.State.REMOVED)
    queued = ReviewItem.objects.filter(post__in=keys, state__in=states).values("post")
    demoted_keys: set[str] = set()
    for model in (QuestionInsight, AnswerInsight):
        risky = model.objects.filter(pk__in=keys, risk_on_merit__gte=RISK_LIMIT)
        demoted = risky.filter(~ELIGIBLE, post__deleted=False).exclude(pk__in=queued)
        demoted_keys.update(demoted.values_list("pk", flat=True))
    return demoted_keys
