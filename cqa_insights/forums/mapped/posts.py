"""The "question" and "answer" sections of the mapping, resolved against the site's models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import BooleanField, Case, CharField, Model, Q, Value, When
from django.db.models.functions import Cast
from django.utils import timezone

from cqa_insights.forums.mapped import fields, links, schema
from cqa_insights.forums.mapped.fields import FieldResolver, FieldSpec, get_pk_path
from cqa_insights.forums.mapped.schema import AnswerMapping, PostMapping, QuestionMapping
from cqa_insights.forums.tables import Table

SOLVED_REASONS = ("solved", "resolved", "answered")


@dataclass(frozen=True)
class StateField:
    """The field that stores whether a post is closed, deleted or accepted."""

    name: str
    values: tuple[Any, Any] | None  # off and on; None for a nullable DateTimeField
    time_field: str | None

    @property
    def condition(self) -> Q:
        if self.values is None:
            return Q((f"{self.name}__isnull", False))
        return Q((self.name, self.values[1]))

    def get_changes(self, on: bool) -> dict[str, Any]:
        """Return the field values that set the state if `on`, and otherwise clear it."""
        time = timezone.now() if on else None
        changes = {self.name: self.values[on] if self.values else time}
        return {self.time_field: time} | changes if self.time_field else changes


class MappedPosts[M: PostMapping](ABC):
    """The posts of one kind. `other_model` is the model of the other kind."""

    def __init__(
        self, resolver: FieldResolver, mapping: M, other_model: type[Model], database: str
    ) -> None:
        self.resolver, self.model = resolver, resolver.model
        self.other_model, self.database = other_model, database
        self.foreign_keys: list[links.PostForeignKey] = []  # of the rows that belong to these posts
        self.conditions = self._parse_where(mapping.where)
        self.deleted = self._resolve_state(mapping, "deleted", fields.DELETED)
        self.deleter = resolver.resolve_local("deleted_by", mapping.deleted_by, fields.DELETED_BY)

        columns: dict[str, Any] = {}
        for key in ("votes", "comments", "bookmarks"):
            if value := getattr(mapping, key):
                columns[key], foreign_key = links.resolve_link(resolver, key, value, database)
                self.foreign_keys.append(foreign_key)
        columns |= self._resolve_columns(mapping)
        if self.deleted:
            columns |= {"deleted": self.deleted.condition, "deleted_at": self.deleted.time_field}
        created = resolver.resolve_required("created", mapping.created, fields.CREATED)
        body = resolver.resolve_required("body", mapping.body, fields.BODY)
        if mapping.author is not False:
            author = resolver.resolve_required("author", mapping.author, fields.AUTHOR)
            columns["author"] = get_pk_path(author)
        is_dated = Q((f"{created}__isnull", False))
        self.table = Table(
            rows=self.model._base_manager.using(database).filter(is_dated, **mapping.where),
            created=created,
            body=body,
            format=mapping.format,
            score=resolver.resolve("score", mapping.score, fields.NUMBER),
            deleted_by=get_pk_path(self.deleter),
            **columns,
        )

    def __contains__(self, row: Model) -> bool:
        """Test `row` against `where`, with no query unless a column is deferred."""
        return isinstance(row, self.resolver.concrete_model) and all(
            (links.get_column(row, name, self.database) in values) == expected
            for name, values, expected in self.conditions
        )

    @abstractmethod
    def get_thread_pk(self, row: Model) -> Any:
        """Return the primary key of the question of the post `row`, or None."""

    def get_removal_changes(self, on: bool, moderator: Any) -> dict[str, Any]:
        """Return the field values that soft-delete a post if `on`, and otherwise restore it."""
        assert self.deleted
        actor = {self.deleter: moderator if on else None} if self.deleter else {}
        return self.deleted.get_changes(on) | actor

    @abstractmethod
    def _resolve_columns(self, mapping: M) -> dict[str, Any]:
        """Return the arguments of `Table` that are specific to this kind of post."""

    def _resolve_state(self, mapping: M, key: str, spec: FieldSpec) -> StateField | None:
        value, at = getattr(mapping, key), getattr(mapping, f"{key}_at")
        time_spec = replace(fields.NULLABLE_DATETIME, default_names=(f"{key}_at",))
        time_field = self.resolver.resolve_local(f"{key}_at", at, time_spec)
        if isinstance(value, schema.StateMapping):
            self.resolver.resolve_local(f"{key}.field", value.field, fields.COLUMN)
            for state in (value.on, value.off):
                self.resolver.build_filter(key, {value.field: state})
            return StateField(value.field, (value.off, value.on), time_field)
        if (name := self.resolver.resolve_local(key, value, spec)) is None:
            return None
        if isinstance(self.model._meta.get_field(name), BooleanField):
            return StateField(name, (False, True), time_field)
        return StateField(name, None, name)

    def _parse_where(self, lookups: schema.Lookups) -> list[tuple[str, list[Any], bool]]:
        """Return each lookup as an attribute, a list of values, and the expected result of `in`."""
        self.resolver.build_filter("where", lookups)
        conditions = []
        for lookup, value in lookups.items():
            name, _, operator = lookup.partition("__")
            field: Any = self.model._meta.pk if name == "pk" else self.model._meta.get_field(name)
            if operator not in ("", "exact", "in", "isnull") or not fields.COLUMN.matches(field):
                message = f"{lookup!r} cannot be tested on a row without a query."
                hint = 'Use only the model\'s own columns, alone or with "__in" or "__isnull".'
                raise self.resolver.build_error("E106", "where", message, hint)
            values = [None] if operator == "isnull" else value if operator == "in" else [value]
            expected = bool(value) if operator == "isnull" else True
            conditions.append((field.attname, list(map(field.to_python, values)), expected))
        return conditions


class MappedQuestions(MappedPosts[QuestionMapping]):
    closed: StateField | None
    close_reason: Any = None  # a model field

    def get_thread_pk(self, row: Model) -> Any:
        return row.pk

    def get_closing_changes(self, on: bool, reason: str) -> dict[str, Any]:
        """Return the field values that close a question if `on`, and otherwise reopen it."""
        assert self.closed
        changes, field = self.closed.get_changes(on), self.close_reason
        if field and field.choices:
            codes = {str(code): code for code, _label in field.flatchoices}
            changes[field.name] = codes.get(reason, field.get_default())
        elif field and fields.BODY.matches(field):
            changes[field.name] = reason[: field.max_length]
        return changes

    def _resolve_columns(self, mapping: QuestionMapping) -> dict[str, Any]:
        resolver, answer_spec = self.resolver, fields.build_foreign_key_spec(self.other_model)
        columns: dict[str, Any] = {
            "accepted": get_pk_path(resolver.resolve("accepted", mapping.accepted, answer_spec)),
            "accepted_at": resolver.resolve("accepted_at", mapping.accepted_at, fields.DATETIME),
            "topics": resolver.resolve("topics", mapping.topics, fields.TOPICS),
            "url": _get_url,
            "url_needs": _get_url_relations(self.model),
        }
        if mapping.title is not False:
            columns["title"] = resolver.resolve_required("title", mapping.title, fields.TITLE)
        if mapping.topics:
            self.foreign_keys += links.find_topic_foreign_keys(self.model, mapping.topics)
        self.closed = self._resolve_state(mapping, "closed", fields.STATE)
        if self.closed:
            columns |= {"closed": self.closed.condition, "closed_at": self.closed.time_field}
        if name := resolver.resolve_local("close_reason", mapping.close_reason, fields.COLUMN):
            self.close_reason = self.model._meta.get_field(name)
            lookups = {f"{name}__in": mapping.harmless_reasons}
            is_neutral = resolver.build_filter("harmless_reasons", lookups)
            for reason in SOLVED_REASONS if fields.BODY.matches(self.close_reason) else ():
                is_neutral |= Q((f"{name}__iexact", reason))
            columns["close_reason"] = Case(
                When(is_neutral, then=Value("solved")), default=Cast(name, CharField())
            )
        return columns


class MappedAnswers(MappedPosts[AnswerMapping]):
    question_field: Any  # the foreign key to the question

    def get_thread_pk(self, row: Model) -> Any:
        value = links.get_column(row, self.question_field.name, self.database)
        target = self.question_field.target_field
        if target.primary_key or value is None:
            return value
        questions = self.other_model._base_manager.using(self.database)
        return questions.filter(Q((target.name, value))).values_list("pk", flat=True).first()

    def _resolve_columns(self, mapping: AnswerMapping) -> dict[str, Any]:
        spec = fields.build_foreign_key_spec(self.other_model)
        spec = replace(spec, default_names=("question", "parent"), is_fallback=lambda field: True)
        self.resolver.resolve_local("question", mapping.question, spec)
        name = self.resolver.resolve_required("question", mapping.question, spec)
        self.question_field = field = self.resolver.get_field("question", name, spec)
        columns: dict[str, Any] = {
            "thread": name if field.target_field.primary_key else get_pk_path(name),
            "url": lambda row: _get_url(
                row if hasattr(row, "get_absolute_url") else getattr(row, name)
            ),
            "url_needs": _get_url_relations(self.model)
            + _get_url_relations(field.related_model, f"{name}__"),
        }
        if state := self._resolve_state(mapping, "accepted", fields.STATE):
            columns |= {"accepted": state.condition, "accepted_at": state.time_field}
        return columns


def _get_url(row: Any) -> str:
    return str(row.get_absolute_url()) if hasattr(row, "get_absolute_url") else ""


def _get_url_relations(model: Any, prefix: str = "") -> tuple[str, ...]:
    """Return the relations that `get_absolute_url` may follow: all but those to users."""
    relations = (field for field in model._meta.concrete_fields if field.is_relation)
    return tuple(prefix + field.name for field in relations if not fields.AUTHOR.matches(field))
