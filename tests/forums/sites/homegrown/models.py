"""A custom forum with the schema variants that the example site lacks."""

from uuid import uuid4

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.db.models.functions import Length


class UUIDModel(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)

    class Meta:
        abstract = True

    def __str__(self):
        return str(self.pk)


class Member(UUIDModel, AbstractBaseUser):
    """A user with no groups, no permissions and no username."""

    handle = models.CharField(max_length=50, unique=True)
    role = models.CharField(max_length=10, default="member")
    is_active = models.BooleanField(default=True)
    is_staff = is_superuser = False

    USERNAME_FIELD = "handle"
    objects = BaseUserManager()


class Board(UUIDModel):
    name = models.CharField(max_length=50, unique=True)
    private = models.BooleanField(default=False)
    moderators = models.ManyToManyField(Member)
    featured = models.ManyToManyField("Entry", related_name="collections")


class Tag(UUIDModel):
    label = models.CharField(max_length=50)


class Reaction(UUIDModel):
    """A generic relation that stores any primary key as text."""

    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.CharField(max_length=36)
    target = GenericForeignKey()
    kind = models.CharField(max_length=10, default="vote")
    is_upvote = models.BooleanField(default=True)
    inserted_at = models.DateTimeField(auto_now_add=True)


class PublishedManager(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(status="live")


class Entry(UUIDModel):
    """Questions, answers and private messages."""

    kind = models.CharField(max_length=10)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="replies")
    board = models.ForeignKey(Board, models.CASCADE, null=True)
    writer = models.ForeignKey(Member, models.SET_NULL, null=True)
    subject = models.CharField(max_length=200, blank=True)
    content = models.TextField()
    written = models.DateTimeField(auto_now_add=True)
    status = models.CharField(max_length=10, default="live")
    removed_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    is_solution = models.BooleanField(default=False)
    is_locked = models.BooleanField(default=False)
    lock_reason = models.IntegerField(null=True, choices=[(1, "Spam"), (2, "Done")])
    karma = models.IntegerField(default=0)
    tags = models.ManyToManyField(Tag)
    likers = models.ManyToManyField(Member, related_name="liked")
    reactions = GenericRelation(Reaction)

    objects = PublishedManager()

    def get_absolute_url(self):
        return f"/entries/{self.parent_id or self.pk}/"


class Topic(Entry):
    class Meta:
        proxy = True


class Ask(models.Model):
    """With `Reply`, a minimal forum: no votes, no topics and no soft deletion."""

    title = models.CharField(max_length=200)
    body = models.TextField()
    author = models.ForeignKey(Member, models.CASCADE)
    created = models.DateTimeField(auto_now_add=True)
    number = models.IntegerField(null=True, unique=True)

    def __str__(self):
        return self.title


class Reply(models.Model):
    ask = models.ForeignKey(Ask, models.CASCADE)
    body = models.TextField()
    author = models.ForeignKey(Member, models.CASCADE)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self):
        return self.body


class NumberedReply(models.Model):
    """An answer whose foreign key does not store the question's primary key."""

    ask = models.ForeignKey(Ask, models.CASCADE, to_field="number")
    body = models.TextField()
    author = models.ForeignKey(Member, models.CASCADE)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self):
        return self.body


class Section(models.Model):
    """With the next three models, a forum that uses database-level cascades."""

    parent = models.ForeignKey("self", models.DB_CASCADE, null=True)
    is_public = models.BooleanField(default=True)

    def __str__(self):
        return str(self.pk)


class Query(models.Model):
    section = models.ForeignKey(Section, models.DB_CASCADE, null=True)
    title = models.CharField(max_length=200)
    body = models.TextField()
    author = models.ForeignKey(Member, models.DB_SET_NULL, null=True, to_field="handle")
    created = models.DateTimeField(auto_now_add=True)
    hidden_at = models.DateTimeField(null=True)
    points = models.GeneratedField(
        expression=Length("title"), output_field=models.IntegerField(), db_persist=True
    )

    def __str__(self):
        return self.title


class Response(models.Model):
    query = models.ForeignKey(Query, models.DB_CASCADE)
    in_reply_to = models.ForeignKey("self", models.DB_CASCADE, null=True)
    body = models.TextField()
    author = models.ForeignKey(Member, models.DB_CASCADE)
    created = models.DateTimeField(auto_now_add=True)
    is_draft = models.BooleanField(default=False)
    is_approved = models.BooleanField(default=False)

    def __str__(self):
        return self.body


class Like(models.Model):
    pk = models.CompositePrimaryKey("response", "member")
    response = models.ForeignKey(Response, models.DB_CASCADE, related_name="likes")
    member = models.ForeignKey(Member, models.DB_CASCADE)

    def __str__(self):
        return str(self.pk)
