"""Factories for the example forum's rows, and a consistency check of the ledger."""

from django.contrib.auth.models import Permission, User
from django.db import connection
from django.db.models import Sum

from cqa_insights.models import AnswerInsight, LedgerPost, QuestionInsight
from example_site.forum.models import Answer, Question, Topic


def run_commit_hooks():
    """Run the `on_commit` callbacks that a test's transaction defers."""
    while connection.run_on_commit:
        _, callback, _ = connection.run_on_commit.pop(0)
        callback()


def create_user(name):
    return User.objects.get_or_create(username=name)[0]


def create_moderator(name="mod"):
    user = create_user(name)
    user.user_permissions.add(Permission.objects.get(codename="change_question"))
    return User.objects.get(pk=user.pk)


def create_topic(name="bread", **fields):
    return Topic.objects.get_or_create(slug=name, defaults={"name": name, **fields})[0]


def create_question(title="Why is my sourdough so dense?", by="asker", **fields):
    fields.setdefault(
        "body", "I feed the starter daily, but the loaf does not rise. What is wrong?"
    )
    fields.setdefault("topic", create_topic())
    return Question.objects.create(title=title, author=create_user(by), **fields)


def create_answer(
    question, body="Let it prove for longer, somewhere warm.", by="answerer", **fields
):
    return Answer.objects.create(question=question, body=body, author=create_user(by), **fields)


def create_vote(post, value=1, by="voter", **fields):
    return post.votes.create(user=create_user(by), value=value, **fields)


def get_key(post):
    return f"{'q' if isinstance(post, Question) else 'a'}{post.pk}"


def find_ledger_mismatches():
    """Return the differences between the example forum's tables and the ledger or insights."""
    rows = {post.key: post for post in LedgerPost.objects.all()}
    scored_keys = {
        *QuestionInsight.objects.values_list("pk"),
        *AnswerInsight.objects.values_list("pk"),
    }
    mismatches = []
    for model in (Question, Answer):
        for post in model.objects.annotate(total=Sum("votes__value", default=0)):
            row = rows.pop(get_key(post), None)
            thread = get_key(post) if model is Question else f"q{post.question_id}"
            text = (getattr(post, "title", ""), post.body)
            status = (bool(post.deleted_at), bool(getattr(post, "closed_at", None)))
            expected = (thread, *(("", "") if row and row.erased else text), post.total, *status)
            actual = row and (
                row.thread_id,
                row.title,
                row.body,
                row.score,
                row.deleted,
                row.closed,
            )
            if actual != expected or (get_key(post),) not in scored_keys:
                mismatches.append((get_key(post), expected, actual))
    return mismatches + [
        (name, "gone", "not deleted") for name, row in rows.items() if not row.deleted
    ]
