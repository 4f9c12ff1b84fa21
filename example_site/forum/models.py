from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone


def build_user_field() -> models.ForeignKey:
    """Build a foreign key to a user, which becomes null when the account is deleted."""
    return models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )


class Topic(models.Model):
    name = models.CharField(max_length=100)
    slug = models.SlugField(max_length=100, unique=True, allow_unicode=True)
    is_private = models.BooleanField(
        default=False, help_text="For its members and moderators only."
    )
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, "private_topics", blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("forum:topic", args=[self.slug])


class Post(models.Model):
    author = build_user_field()
    body = models.TextField(help_text="You can use Markdown.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    edited_at = models.DateTimeField(null=True, blank=True)
    deleted_at = models.DateTimeField(null=True, blank=True)
    deleted_by = build_user_field()

    class Meta:
        abstract = True


class Question(Post):
    topic = models.ForeignKey(Topic, models.PROTECT, related_name="questions")
    title = models.CharField(max_length=300)
    closed_at = models.DateTimeField(null=True, blank=True)
    close_reason = models.CharField(max_length=100, blank=True)
    accepted_answer = models.ForeignKey(
        "Answer", models.SET_NULL, null=True, blank=True, related_name="+"
    )

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("forum:question", args=[self.pk])


class Answer(Post):
    question = models.ForeignKey(Question, models.CASCADE, related_name="answers")

    def __str__(self) -> str:
        return self.body[:80]

    def get_absolute_url(self) -> str:
        return f"{reverse('forum:question', args=[self.question_id])}#answer-{self.pk}"


class Vote(models.Model):
    user = build_user_field()
    value = models.SmallIntegerField(choices=[(1, "up"), (-1, "down")])
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["post", "user"], name="one_%(class)s_each")]

    def __str__(self) -> str:
        return f"{self.value:+}"


class QuestionVote(Vote):
    post = models.ForeignKey(Question, models.CASCADE, related_name="votes")


class AnswerVote(Vote):
    post = models.ForeignKey(Answer, models.CASCADE, related_name="votes")


class Comment(models.Model):
    author = build_user_field()
    body = models.CharField(max_length=600)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.body


class QuestionComment(Comment):
    post = models.ForeignKey(Question, models.CASCADE, related_name="comments")


class AnswerComment(Comment):
    post = models.ForeignKey(Answer, models.CASCADE, related_name="comments")


class Notice(models.Model):
    """A banner on every page, which states the source of the posts."""

    text = models.CharField(max_length=300)

    def __str__(self) -> str:
        return self.text
