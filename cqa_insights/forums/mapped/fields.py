"""Resolves the models and fields that a mapping names, or raises `MappingError`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import FieldDoesNotExist, FieldError, ValidationError
from django.db import models

from cqa_insights.forums.mapped.schema import Lookups, MappingError, suggest_choice

type FieldPredicate = Callable[[Any], bool]


@dataclass(frozen=True)
class FieldSpec:
    """The requirements on the field for one key of the mapping, and how to infer that field."""

    description: str
    matches: FieldPredicate
    default_names: tuple[str, ...] = ()
    many: bool = False  # whether its path may cross a to-many relation
    is_fallback: FieldPredicate = lambda field: False  # inferred if it is the only such field


def match_type(*types: type) -> FieldPredicate:
    """Return a predicate for a field of one of `types`, or a generated field that outputs one."""
    return lambda field: isinstance(getattr(field, "output_field", field), types)


def is_foreign_key_to(field: Any, model: type[models.Model]) -> bool:
    return isinstance(field, models.ForeignKey) and issubclass(model, field.related_model)


def _is_nullable_datetime(field: Any) -> bool:
    return isinstance(field, models.DateTimeField) and field.null


_is_text = match_type(models.CharField, models.TextField)
_is_number = match_type(models.IntegerField, models.FloatField, models.DecimalField)

COLUMN = FieldSpec("a field", lambda field: field.concrete and not field.many_to_many)
TITLE = FieldSpec("a text field", _is_text, ("title", "subject", "headline"))
BODY = FieldSpec("a text field", _is_text, ("body", "content", "text", "description", "message"))
TOPICS = FieldSpec("a text field", _is_text, many=True)
NUMBER = FieldSpec("a number field", lambda field: _is_number(field) and not field.primary_key)
VOTE = FieldSpec(
    "a number or boolean field",
    lambda field: _is_number(field) or isinstance(field, models.BooleanField),
    ("value", "vote", "direction", "score", "is_upvote", "is_up", "up"),
)
DATETIME = FieldSpec("a DateTimeField", match_type(models.DateTimeField))
CREATED = FieldSpec(
    DATETIME.description,
    DATETIME.matches,
    ("created_at", "created", "created_on", "posted_at", "pub_date", "added_at", "date"),
    is_fallback=lambda field: getattr(field, "auto_now_add", False),
)
NULLABLE_DATETIME = FieldSpec("a nullable DateTimeField", _is_nullable_datetime)
STATE = FieldSpec(
    "a BooleanField or a nullable DateTimeField",
    lambda field: isinstance(field, models.BooleanField) or _is_nullable_datetime(field),
)
DELETED = replace(
    STATE,
    default_names=("is_deleted", "deleted", "is_removed", "removed", "deleted_at", "removed_at"),
)
AUTHOR = FieldSpec(
    "a foreign key to the user model",
    lambda field: is_foreign_key_to(field, get_user_model()),
    ("author", "user", "owner", "poster", "created_by", "asker"),
    is_fallback=lambda field: not field.name.endswith("_by"),
)
DELETED_BY = FieldSpec(AUTHOR.description, AUTHOR.matches, ("deleted_by", "removed_by"))
USERS = FieldSpec(
    "a relation to the user model", lambda field: field.related_model is get_user_model(), many=True
)


def build_foreign_key_spec(model: type[models.Model]) -> FieldSpec:
    description = f"a foreign key to {model._meta.label}"
    return FieldSpec(description, lambda field: is_foreign_key_to(field, model))


def get_pk_path(relation: str | None) -> str | None:
    """Return the path to the primary key of `relation`, whose column may store a `to_field`."""
    return relation and f"{relation}__pk"


def get_model(key_path: str, label: str) -> type[models.Model]:
    """Return the model `label`, which the mapping has at the dotted `key_path`."""
    try:
        return apps.get_model(label)
    except (LookupError, ValueError) as error:
        hint = suggest_choice(label, sorted(model._meta.label for model in apps.get_models()))
        raise MappingError("E102", key_path, f"There is no model {label!r}.", hint) from error


@dataclass(frozen=True)
class FieldResolver:
    """Resolves the keys of one `section` of the mapping to fields of `model`.

    A key's `value` is a lookup path, None to infer the field, or False if there is none.
    """

    model: type[models.Model]
    section: str = ""

    @property
    def concrete_model(self) -> type[models.Model]:
        return self.model._meta.concrete_model or self.model

    def build_error(self, code: str, key: str, message: str, hint: str) -> MappingError:
        return MappingError(code, f"{self.section}.{key}", message, hint)

    def resolve(self, key: str, value: str | bool | None, spec: FieldSpec) -> str | None:
        """Return the lookup path for `key`, or None if there is none."""
        if isinstance(value, str):
            self.get_field(key, value, spec)
            return value
        if value is False:
            return None
        candidates = {f.name: f for f in self.model._meta.concrete_fields if spec.matches(f)}
        fallbacks = [name for name, field in candidates.items() if spec.is_fallback(field)]
        fallback = fallbacks[0] if len(fallbacks) == 1 else None
        return next((name for name in spec.default_names if name in candidates), fallback)

    def resolve_required(self, key: str, value: str | bool | None, spec: FieldSpec) -> str:
        if path := self.resolve(key, value, spec):
            return path
        message = f"The field of {self.model._meta.label} cannot be inferred."
        hint = f'Set "{key}". {_suggest_fields(self.model, spec)}'
        raise self.build_error("E105", key, message, hint)

    def resolve_local(self, key: str, value: str | bool | None, spec: FieldSpec) -> str | None:
        """Resolve a field that the app writes, which must be on `model` itself."""
        if isinstance(value, str) and "__" in value:
            message = f"{value!r} is on another model, which an action cannot write."
            raise self.build_error("E104", key, message, _suggest_fields(self.model, spec))
        return self.resolve(key, value, spec)

    def get_field(self, key: str, path: str, spec: FieldSpec) -> Any:
        """Return the field at the end of the lookup `path`, which must match `spec`."""
        model: Any = self.model
        names = path.split("__")
        for depth, name in enumerate(names, 1):
            is_last = depth == len(names)
            try:
                field = model._meta.get_field(name)
            except FieldDoesNotExist as error:
                all_fields = model._meta.get_fields()
                choices = [f.name for f in all_fields if not is_last or spec.matches(f)]
                hint = suggest_choice(name, choices) or _suggest_fields(model, spec)
                message = f"{model._meta.label} has no field {name!r}."
                raise self.build_error("E103", key, message, hint) from error
            if not is_last:
                is_to_many = field.many_to_many or field.one_to_many
                if not field.related_model or (is_to_many and not spec.many):
                    message = f"{name!r} in {path!r} is not a relation to one row."
                    raise self.build_error("E104", key, message, _suggest_fields(self.model, spec))
                model = field.related_model
        if not spec.matches(field):
            hint = _suggest_fields(model, spec, path.removesuffix(names[-1]))
            if spec.many and field.related_model:
                hint = _suggest_fields(field.related_model, spec, f"{path}__")
            raise self.build_error("E104", key, f"{path!r} is not {spec.description}.", hint)
        return field

    def build_filter(self, key: str, lookups: Lookups) -> models.Q:
        """Validate `lookups` against `model`, and return them as a `Q`."""
        try:
            self.model._base_manager.filter(**lookups)
        except (FieldError, TypeError, ValueError, ValidationError) as error:
            hint = f"Give keyword arguments that {self.model.__name__}.objects.filter() accepts."
            raise self.build_error("E106", key, str(error), hint) from error
        return models.Q(**lookups)


def _suggest_fields(model: Any, spec: FieldSpec, prefix: str = "") -> str:
    names = [prefix + field.name for field in model._meta.get_fields() if spec.matches(field)]
    return suggest_choice("", names) or f"Add {spec.description} to {model._meta.label}."
