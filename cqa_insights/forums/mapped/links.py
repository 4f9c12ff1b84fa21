"""Resolves the relations from a post to its votes, comments, bookmarks and topics."""

from dataclasses import dataclass
from typing import Any

from django.db.models import ManyToManyField, ManyToManyRel, ManyToOneRel, Model, Q

from cqa_insights.forums.mapped import fields
from cqa_insights.forums.mapped.fields import FieldResolver, get_model, get_pk_path
from cqa_insights.forums.mapped.schema import LinkMapping, suggest_choice
from cqa_insights.forums.tables import Link, Rows


def get_column(row: Model, name: str, database: str) -> Any:
    """Return a column of `row`. A deferred one is read from `database`, in any fetch mode."""
    if name == "pk":
        return row.pk
    field: Any = row._meta.get_field(name)
    if field.attname not in vars(row):
        rows = type(row)._base_manager.using(database).values_list(field.attname, flat=True)
        vars(row)[field.attname] = rows.get(pk=row.pk)
    return getattr(row, field.attname)


@dataclass(frozen=True)
class PostForeignKey:
    """The plain or generic foreign key `name` from `model` to a post."""

    model: type[Model]
    name: str

    def get_post(self, row: Model, posts: Rows) -> Model | None:
        """Return the one of `posts` that `row` references, or None."""
        if not isinstance(row, self.model):
            return None
        field: Any = self.model._meta.get_field(self.name)
        if _is_generic(field):
            content_types: Any = self.model._meta.get_field(field.ct_field).related_model
            expected = content_types.objects.db_manager(posts.db).get_for_model(posts.model)
            if get_column(row, field.ct_field, posts.db) != expected.pk:
                return None
            lookup = Q(pk=get_column(row, field.fk_field, posts.db))
        elif field.is_cached(row):
            post: Model | None = field.get_cached_value(row)
            return post
        else:
            lookup = Q((field.target_field.name, get_column(row, self.name, posts.db)))
        return posts.filter(lookup).first()


def resolve_link(
    post_resolver: FieldResolver, key: str, value: str | LinkMapping, database: str
) -> tuple[Link, PostForeignKey]:
    """Resolve the `value` of `key`, which is "votes", "comments" or "bookmarks"."""
    mapping = LinkMapping(relation=value) if isinstance(value, str) else value
    section = f"{post_resolver.section}.{key}"
    if bool(mapping.relation) == bool(mapping.model):
        message = "The rows must have exactly one source."
        raise post_resolver.build_error("E107", key, message, 'Set either "relation" or "model".')
    if mapping.relation:
        model, field = _resolve_relation(post_resolver, key, mapping.relation)
    else:
        model = get_model(f"{section}.model", mapping.model or "")
        field = _find_foreign_key(post_resolver, key, model, mapping.post)

    resolver = FieldResolver(model, section)
    rows = model._base_manager.using(database).filter(resolver.build_filter("where", mapping.where))
    if _is_generic(field):
        meta = post_resolver.concrete_model._meta
        has_app_label = Q((f"{field.ct_field}__app_label", meta.app_label))
        rows = rows.filter(has_app_label, Q((f"{field.ct_field}__model", meta.model_name)))
    author = resolver.resolve("author", key == "comments" and mapping.author, fields.AUTHOR)
    link = Link(
        rows=rows,
        post=field.fk_field if _is_generic(field) else f"{field.name}__pk",
        created=resolver.resolve("created", mapping.created, fields.CREATED),
        value=resolver.resolve("value", key == "votes" and mapping.value, fields.VOTE),
        author=get_pk_path(author),
    )
    return link, PostForeignKey(model, field.name)


def find_topic_foreign_keys(model: type[Model], path: str) -> list[PostForeignKey]:
    """Return the foreign key to `model` of the to-many relation that starts `path`, if any."""
    relation = model._meta.get_field(path.partition("__")[0])
    if isinstance(relation, ManyToManyField | ManyToManyRel):
        through_model, field = _get_through_foreign_key(relation)
        return [PostForeignKey(through_model, field.name)]
    if isinstance(relation, ManyToOneRel):
        return [PostForeignKey(relation.field.model, relation.field.name)]
    return []


def _is_generic(field: Any) -> bool:
    return hasattr(field, "ct_field")  # the class cannot be imported without contenttypes


def _resolve_relation(resolver: FieldResolver, key: str, name: str) -> tuple[type[Model], Any]:
    """Return the model of the post's to-many relation `name`, and its foreign key to the post."""
    relations: dict[str, Any] = {}
    for field in resolver.model._meta.get_fields():
        if field.one_to_many or field.many_to_many:
            get_accessor_name = getattr(field, "get_accessor_name", None)
            relations[get_accessor_name() if get_accessor_name else field.name] = field
    relation = relations.get(name) or next((f for f in relations.values() if f.name == name), None)
    if relation is None:
        message = f"{resolver.model._meta.label} has no to-many relation {name!r}."
        hint = suggest_choice(name, relations) or 'Name their model: {"model": "app.Model"}.'
        raise resolver.build_error("E107", key, message, hint)
    if isinstance(relation, ManyToManyField | ManyToManyRel):
        return _get_through_foreign_key(relation)
    model = relation.related_model
    if hasattr(relation, "object_id_field_name"):  # a GenericRelation
        return model, _find_foreign_key(resolver, key, model, None, generic=True)
    return model, relation.field


def _get_through_foreign_key(relation: Any) -> tuple[type[Model], Any]:
    """Return the `through` model of `relation`, and its foreign key to the model of `relation`."""
    is_forward = isinstance(relation, ManyToManyField)
    field = relation if is_forward else relation.field
    name = field.m2m_field_name() if is_forward else field.m2m_reverse_field_name()
    model = field.remote_field.through
    return model, model._meta.get_field(name)


def _find_foreign_key(
    resolver: FieldResolver, key: str, model: type[Model], name: str | None, generic: bool = False
) -> Any:
    """Return the foreign key `name`, or the only one, to the post. `generic` skips plain keys."""
    candidates = {
        field.name: field
        for field in model._meta.get_fields()
        if _is_generic(field) or (not generic and fields.is_foreign_key_to(field, resolver.model))
    }
    if name in candidates or (name is None and len(candidates) == 1):
        return candidates[name or next(iter(candidates))]
    labels = f"from {model._meta.label} to {resolver.model._meta.label}"
    message = f"The foreign key {labels} cannot be inferred."
    hint = suggest_choice(name or "", candidates) or "Add a foreign key or a GenericForeignKey."
    raise resolver.build_error("E107", f"{key}.post", message, hint)
