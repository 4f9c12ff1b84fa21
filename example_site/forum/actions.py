"""The views that write. None calls cqa_insights, which detects changes through model signals."""

from datetime import timedelta
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from example_site.forum import pages
from example_site.forum.access import filter_visible_answers, filter_visible_questions, is_moderator
from example_site.forum.drafts import get_draft, login_required_keeping_draft
from example_site.forum.forms import AnswerForm, CommentForm, QuestionForm
from example_site.forum.models import Answer, Question

DUPLICATE_WINDOW = timedelta(minutes=1)


def sign_up(request: HttpRequest) -> HttpResponse:
    form: UserCreationForm[User] = UserCreationForm(request.POST or None)
    if form.is_valid():
        login(request, form.save())
        return redirect("forum:newest")
    return render(request, "forum/form.html", {"form": form, "action": "Sign up"})


@login_required_keeping_draft
def create_question(request: HttpRequest) -> HttpResponse:
    draft = get_draft(request, request.path)
    form = QuestionForm(request.user, request.POST or None, initial=draft)
    if form.is_valid():
        question = _create_once(request, Question, **form.cleaned_data)
        messages.success(request, "Posted. Reload in a few seconds to see its forecast.")
        return redirect(question)
    return render(request, "forum/ask.html", {"form": form})


@login_required_keeping_draft
def create_answer(request: HttpRequest, pk: int) -> HttpResponse:
    question = cast(Question, _get_visible_post(request, "question", pk))
    if request.method != "POST":  # after a login; the question's page shows the draft
        return redirect(f"{question.get_absolute_url()}#id_body")
    form = AnswerForm(request.POST)
    if question.closed_at or question.deleted_at:
        form.add_error(None, "This question takes no more answers.")
        return render(request, "forum/form.html", {"form": form, "action": "Post your answer"})
    if not form.is_valid():
        return pages.question_detail(request, pk, form)
    return redirect(_create_once(request, Answer, question=question, **form.cleaned_data))


@login_required_keeping_draft
def edit_post(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    post, draft = _get_editable_post(request, kind, pk), get_draft(request, request.path)
    form = (
        QuestionForm(request.user, request.POST or None, instance=post, initial=draft)
        if kind == "question"
        else AnswerForm(request.POST or None, instance=post, initial=draft)
    )
    if form.is_valid():
        post.edited_at = timezone.now()
        return redirect(form.save())
    return render(request, "forum/form.html", {"form": form, "action": "Save changes"})


@login_required_keeping_draft
def toggle_vote(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    """Save a vote, or delete it if the user submits the same value again."""
    post, user = _get_visible_post(request, kind, pk), _get_user(request)
    if request.method != "POST":
        return redirect(post)
    if post.author == user:
        messages.error(request, "You cannot vote on your own post.")
        return redirect(post)
    value = -1 if request.POST.get("value") == "-1" else 1
    user_votes = post.votes.filter(user=user)
    current_value = user_votes.values_list("value", flat=True).first() or 0
    if value == _get_previous_value(request, current_value):
        user_votes.delete()
    else:
        defaults = {"value": value, "created_at": timezone.now()}
        post.votes.update_or_create(user=user, defaults=defaults)
    return redirect(post)


@login_required_keeping_draft
def create_comment(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    post = _get_visible_post(request, kind, pk)
    form = CommentForm(request.POST or None, initial=get_draft(request, request.path))
    if not form.is_valid():
        return render(request, "forum/form.html", {"form": form, "action": "Comment"})
    _create_once(request, post.comments.model, post=post, **form.cleaned_data)
    return redirect(post)


@login_required_keeping_draft
def toggle_acceptance(request: HttpRequest, pk: int) -> HttpResponse:
    answer = cast(Answer, _get_visible_post(request, "answer", pk))
    question = answer.question
    if question.author != request.user:
        raise PermissionDenied
    if request.method == "POST":
        was_accepted = _get_previous_value(request, int(question.accepted_answer == answer))
        question.accepted_answer = None if was_accepted else answer
        question.save(update_fields=["accepted_answer"])
    return redirect(answer)


@login_required_keeping_draft
def delete_post(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    """Soft-delete or restore a post. Only moderators can see, and so restore, a deleted post."""
    post, is_restore = _get_editable_post(request, kind, pk), "restore" in request.POST
    if request.method != "POST":
        return redirect(post)
    post.deleted_at = None if is_restore else timezone.now()
    post.deleted_by = None if is_restore else _get_user(request)
    post.save(update_fields=["deleted_at", "deleted_by"])
    messages.success(request, f"The {kind} was {'restored' if is_restore else 'deleted'}.")
    return redirect(post if kind == "answer" or is_moderator(request.user) else "forum:newest")


def _create_once[Row: Model](request: HttpRequest, model: type[Row], **fields: Any) -> Row:
    """Create a post with `fields`, or return the user's latest one if it is a recent duplicate."""
    user, rows = _get_user(request), model._default_manager
    with transaction.atomic():
        # The lock makes the second request of a double click wait for the first.
        User.objects.select_for_update().get(pk=user.pk)
        recent = rows.filter(author=user, created_at__gte=timezone.now() - DUPLICATE_WINDOW)
        latest = recent.order_by("pk").last()
        is_repeat = all(getattr(latest, name, None) == value for name, value in fields.items())
        if latest and is_repeat and not getattr(latest, "deleted_at", None):
            return latest
        return rows.create(author=user, **fields)


def _get_previous_value(request: HttpRequest, current: int) -> int:
    """Return a toggle's value as the page showed it, so that a repeated request is idempotent."""
    return {"-1": -1, "0": 0, "1": 1}.get(request.POST.get("previous", ""), current)


def _get_user(request: HttpRequest) -> User:
    return cast(User, request.user)


def _get_visible_post(request: HttpRequest, kind: str, pk: int) -> Question | Answer:
    if kind == "question":
        questions = filter_visible_questions(request.user, Question.objects.all())
        return get_object_or_404(questions, pk=pk)
    return get_object_or_404(filter_visible_answers(request.user, Answer.objects.all()), pk=pk)


def _get_editable_post(request: HttpRequest, kind: str, pk: int) -> Question | Answer:
    post = _get_visible_post(request, kind, pk)
    if post.author != request.user and not is_moderator(request.user):
        raise PermissionDenied
    return post
