"""The mapping's visibility rules and moderator permissions."""

from collections.abc import Callable, Iterator
from typing import Any

from django.apps import apps
from django.contrib.auth import get_permission_codename, get_user_model
from django.db.models import BooleanField, DateTimeField, ForeignKey, Q
from django.utils.module_loading import import_string

from cqa_insights.forums.base import Remit, User
from cqa_insights.forums.mapped import fields
from cqa_insights.forums.mapped.fields import FieldResolver
from cqa_insights.forums.mapped.posts import MappedPosts, MappedQuestions
from cqa_insights.forums.mapped.schema import ForumMapping, Lookups, MappingError, suggest_choice
from cqa_insights.forums.tables.layout import Rows, get_user_queryset

type Rule = Callable[[User, Rows], Rows]

NAMED_RULES: dict[str | None, Rule] = {
    "everyone": lambda user, rows: rows,
    "members": lambda user, rows: rows if user.is_authenticated and user.is_active else rows.none(),
    "moderators": lambda user, rows: rows.none(),
    None: lambda user, rows: rows.none(),
}

# A field has one of these names, alone or with "is_" before it, or "_at" or "_on" after it.
RESTRICTED_STATES = {
    *("private", "hidden", "draft", "spam", "deleted", "removed"),
    *("restricted", "internal", "staff_only", "members_only"),
}
PUBLIC_STATES = {"public", "published", "visible", "approved", "active"}
MAX_DEPTH = 2  # a post's category, and that category's parent


def build_rule(posts: MappedPosts[Any], key: str, value: str | Lookups | None) -> Rule:
    """Return a filter for the `posts` that a non-moderator can view, by the `value` of `key`."""
    rule = _resolve_rule(posts, key, value)

    def filter_queryset(user: User, rows: Rows) -> Rows:
        # The default manager may exclude rows, and the site's rule may call its queryset methods.
        base = posts.model._default_manager.using(rows.db)
        rows = base.filter(pk__in=rows.values("pk")) if base.query.distinct else base & rows
        return rule(user, rows.exclude(posts.deleted.condition) if posts.deleted else rows)

    return filter_queryset


class ModeratorPolicy:
    """Decides who moderates, by the keys "moderators" and "topic_moderators"."""

    def __init__(self, mapping: ForumMapping, questions: MappedQuestions) -> None:
        meta = questions.model._meta
        value = mapping.moderators or f"{meta.app_label}.{get_permission_codename('change', meta)}"
        self.questions = questions.table
        self.permission = value if isinstance(value, str) else None
        if isinstance(value, str):
            self.is_global_moderator = _build_permission_filter(value)
        else:
            resolver = FieldResolver(get_user_model())
            self.is_global_moderator = resolver.build_filter("moderators", value)
        self.topic_moderators = FieldResolver(questions.model).resolve(
            "topic_moderators", mapping.topic_moderators, fields.USERS
        )
        if self.topic_moderators and not mapping.question.topics:
            message = "Moderators have topics, but questions have none."
            raise MappingError("E105", "topic_moderators", message, 'Set the question\'s "topics".')
        relation = (mapping.question.topics or "").rpartition("__")[0]
        if self.topic_moderators and not self.topic_moderators.startswith(f"{relation}__"):
            message = "Its users would moderate all questions that share a topic with theirs."
            hint = f'Use the relation of "topics", as in "{relation or "topic"}__moderators".'
            raise MappingError("E105", "topic_moderators", message, hint)

    def get_remit(self, user: User) -> Remit:
        if not (user.is_authenticated and user.is_active):
            return Remit()
        if getattr(user, "is_superuser", False):
            return Remit(everything=True)
        if self.permission:
            is_global = user.has_perm(self.permission)
        else:
            is_global = get_user_queryset().filter(self.is_global_moderator, pk=user.pk).exists()
        if is_global or not self.topic_moderators:
            return Remit(everything=is_global)
        questions = self.questions.rows.filter(**{self.topic_moderators: user}).order_by()
        topics = questions.values_list(self.questions.topics, flat=True).distinct()  # type: ignore[arg-type]
        return Remit(topics=frozenset(topics))

    def get_users(self) -> list[User]:
        condition = self.is_global_moderator
        if any(field.name == "is_superuser" for field in get_user_model()._meta.concrete_fields):
            condition |= Q(is_superuser=True)
        if self.topic_moderators:
            condition |= Q(pk__in=self.questions.rows.order_by().values(self.topic_moderators))
        return [user for user in get_user_queryset().filter(condition).distinct() if user.is_active]


def _resolve_rule(posts: MappedPosts[Any], key: str, value: str | Lookups | None) -> Rule:
    if isinstance(value, dict):
        condition = FieldResolver(posts.model).build_filter(key, value)
        return lambda user, rows: rows.filter(condition)
    if value in NAMED_RULES:
        named_rule, is_restricted = NAMED_RULES[value], _find_restrictions(posts)
        return lambda user, rows: named_rule(user, rows).exclude(is_restricted)
    path = value or ""
    try:
        rule: Any = import_string(path)
    except ImportError as error:
        rule = error
    if not callable(rule):
        message = f"{path!r} is not a function that can be imported: {rule}"
        names = '"moderators", "members", "everyone"'
        hint = f"Write {names}, a filter, or the dotted path of f(user, queryset)."
        raise MappingError("E108", key, message, hint)
    return rule  # type: ignore[no-any-return]


def _find_restrictions(posts: MappedPosts[Any]) -> Q:
    """Return the condition under which a field with a conventional name marks a post as not public.

    Foreign keys are followed, except those to users, profiles and other posts.
    """
    skipped = {model._meta.concrete_model for model in (posts.model, posts.other_model)}
    conditions = _iter_flags(posts.model, "", skipped, MAX_DEPTH)
    # An answer's "approved" can be its accepted flag.
    accepted = getattr(posts.table.accepted, "children", [])
    lookups = ((path, value) for path, value in conditions if (path, True) not in accepted)
    return Q(*lookups, _connector=Q.OR)


def _iter_flags(
    model: Any, prefix: str, skipped: set[Any], depth: int
) -> Iterator[tuple[str, bool]]:
    for field in model._meta.concrete_fields:
        path = prefix + field.name
        state = field.name.removeprefix("is_").removesuffix("_at").removesuffix("_on")
        if isinstance(field, BooleanField) and state in RESTRICTED_STATES | PUBLIC_STATES:
            yield path, state in RESTRICTED_STATES
        elif isinstance(field, DateTimeField) and field.null and state in RESTRICTED_STATES:
            yield f"{path}__isnull", False
        elif isinstance(field, ForeignKey) and depth:
            target: Any = field.related_model
            if target._meta.concrete_model not in skipped and not _is_user_or_profile(target):
                yield from _iter_flags(target, f"{path}__", skipped, depth - 1)


def _is_user_or_profile(model: Any) -> bool:
    """Return whether `model` is the user model or a profile that extends it."""
    extended = [field.related_model for field in model._meta.concrete_fields if field.one_to_one]
    return any(issubclass(candidate, get_user_model()) for candidate in (model, *extended))


def _build_permission_filter(permission: str) -> Q:
    """Return a filter for the users who have `permission`, directly or through a group."""
    if not hasattr(get_user_model(), "user_permissions"):
        hint = 'Set "moderators" to a filter on users, such as {"is_staff": True}.'
        raise MappingError("E109", "moderators", "The user model has no permissions.", hint)
    declared: list[str] = []
    for meta in (model._meta for model in apps.get_models()):
        codenames = [get_permission_codename(action, meta) for action in meta.default_permissions]
        codenames += [codename for codename, _label in meta.permissions]
        declared += [f"{meta.app_label}.{codename}" for codename in codenames]
    if permission not in declared:
        message = f"No model declares the permission {permission!r}."
        raise MappingError("E109", "moderators", message, suggest_choice(permission, declared))
    app, _, codename = permission.partition(".")
    condition = Q()
    for path in ("user_permissions", "groups__permissions"):
        condition |= Q((f"{path}__codename", codename), (f"{path}__content_type__app_label", app))
    return condition
