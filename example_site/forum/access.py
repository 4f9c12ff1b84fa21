"""Visibility rules, shared by the forum's views and cqa_insights."""

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Q, QuerySet

from example_site.forum.models import Answer, Question, Topic

RequestUser = User | AnonymousUser


def is_moderator(user: RequestUser) -> bool:
    return user.has_perm("forum.change_question")


def get_visible_topics(user: RequestUser) -> QuerySet[Topic]:
    if is_moderator(user):
        return Topic.objects.all()
    member_topics = user.private_topics.all() if user.is_authenticated else Topic.objects.none()
    return Topic.objects.filter(Q(is_private=False) | Q(pk__in=member_topics))


def filter_visible_questions(
    user: RequestUser, questions: QuerySet[Question]
) -> QuerySet[Question]:
    if is_moderator(user):
        return questions
    return questions.filter(deleted_at=None, topic__in=get_visible_topics(user))


def filter_visible_answers(user: RequestUser, answers: QuerySet[Answer]) -> QuerySet[Answer]:
    if is_moderator(user):
        return answers
    questions = filter_visible_questions(user, Question.objects.all())
    return answers.filter(deleted_at=None, question__in=questions)
