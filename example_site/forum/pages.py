"""The read-only views."""

from django.core.paginator import Paginator
from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from cqa_insights.querysets import by_popularity
from example_site.forum.access import (
    filter_visible_answers,
    filter_visible_questions,
    get_visible_topics,
)
from example_site.forum.drafts import get_draft
from example_site.forum.forms import AnswerForm
from example_site.forum.models import Answer, AnswerVote, Question, QuestionVote

PAGE_SIZE = 20


def question_list(request: HttpRequest, slug: str = "") -> HttpResponse:
    topic = get_object_or_404(get_visible_topics(request.user), slug=slug) if slug else None
    questions = _get_questions(request).filter(deleted_at=None).order_by("-created_at", "-pk")
    if topic:
        questions = questions.filter(topic=topic)
    order = "popular" if request.GET.get("order") == "popular" else "newest"
    if order == "popular":
        questions = by_popularity(questions)
    page = Paginator(questions, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "forum/questions.html", {"page": page, "topic": topic, "order": order})


def question_detail(request: HttpRequest, pk: int, form: AnswerForm | None = None) -> HttpResponse:
    user_vote = _build_user_vote_subquery(request, QuestionVote)
    question = get_object_or_404(_get_questions(request).annotate(user_vote=user_vote), pk=pk)
    answers = (
        filter_visible_answers(request.user, question.answers.all())
        .annotate(
            score=_build_score_subquery(AnswerVote),
            user_vote=_build_user_vote_subquery(request, AnswerVote),
        )
        .select_related("author")
        .prefetch_related("comments__author")
        .order_by("-score", "created_at")
    )
    form = form or AnswerForm(initial=get_draft(request, reverse("forum:answer", args=[pk])))
    context = {"question": question, "answers": answers, "form": form}
    return render(request, "forum/question.html", context)


def topic_list(request: HttpRequest) -> HttpResponse:
    return render(request, "forum/topics.html")


def _get_questions(request: HttpRequest) -> QuerySet[Question]:
    answers = Answer.objects.filter(question=OuterRef("pk"), deleted_at=None)
    count = Subquery(answers.values("question").annotate(count=Count("pk")).values("count"))
    return (
        filter_visible_questions(request.user, Question.objects.all())
        .annotate(score=_build_score_subquery(QuestionVote), answer_count=Coalesce(count, 0))
        .select_related("author", "topic")
    )


def _build_user_vote_subquery(
    request: HttpRequest, model: type[QuestionVote | AnswerVote]
) -> Coalesce | Value:
    if not request.user.is_authenticated:
        return Value(0)
    votes = model.objects.filter(post=OuterRef("pk"), user=request.user.pk)
    return Coalesce(Subquery(votes.values("value")), 0)


def _build_score_subquery(model: type[QuestionVote | AnswerVote]) -> Coalesce:
    votes = model.objects.filter(post=OuterRef("pk")).values("post")
    return Coalesce(Subquery(votes.annotate(total=Sum("value")).values("total")), 0)
