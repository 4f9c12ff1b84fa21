"""String keys, which identify the forum's rows in place of foreign keys.

A question's key is also its thread's. The prefix distinguishes questions from answers, which
may come from different tables.
"""

from typing import Any
from uuid import UUID

from django.db.models import CharField, Expression, Func, Model, OuterRef, UUIDField, Value
from django.db.models.functions import Cast, Concat, Replace

from cqa_insights.history.events import PostKind

MAX_LENGTH = 160
QUESTION_PREFIX, ANSWER_PREFIX = "q", "a"
PREFIXES = {PostKind.QUESTION: QUESTION_PREFIX, PostKind.ANSWER: ANSWER_PREFIX}
_KINDS = {prefix: kind for kind, prefix in PREFIXES.items()}


def serialize_pk(pk: object) -> str:
    """Return `pk` as a string, or "" for None. An author's key has no prefix, so it is this."""
    return "" if pk is None else pk.hex if isinstance(pk, UUID) else str(pk)


def question_key(pk: object) -> str:
    return QUESTION_PREFIX + serialize_pk(pk)


def answer_key(pk: object) -> str:
    return ANSWER_PREFIX + serialize_pk(pk)


def get_post_kind(key: str) -> PostKind | None:
    """Return the kind of post that `key` names, or None if it has no known prefix."""
    return _KINDS.get(key[:1])


def is_question_key(key: str) -> bool:
    return key.startswith(QUESTION_PREFIX)


def get_post_pk(key: str) -> str:
    """Return the primary key in a post's `key`, in a form that `filter(pk=...)` accepts."""
    return key[1:]


def build_outer_key(prefix: str, model: type[Model], field: str = "pk") -> Expression:
    """Build a subquery's expression for the key of `field` in the outer query's `model` row."""
    column = model._meta.pk if field == "pk" else model._meta.get_field(field)
    while target := getattr(column, "target_field", None):
        column = target
    text: Expression = Cast(OuterRef(field), CharField())
    if isinstance(column, UUIDField):
        text = Replace(text, Value("-"), Value(""))
    return _WithoutCollation(Concat(Value(prefix), text, output_field=CharField()))


class _WithoutCollation(Func):
    """Text that MySQL can compare with a column of any collation, through the column's index."""

    template = "%(expressions)s"

    def as_mysql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "CAST(%(expressions)s AS BINARY)"
        return self.as_sql(compiler, connection, template=template, **context)
