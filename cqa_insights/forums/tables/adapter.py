from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import msgspec
from django.contrib.auth import get_user_model
from django.core import checks
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, Model, OuterRef, ProtectedError, Q, RestrictedError
from django.utils.translation import gettext as _

from cqa_insights.forums.base import ActionError, Forum, User
from cqa_insights.forums.tables.layout import Rows, Table, get_user_queryset, parse_ids, use_primary
from cqa_insights.forums.tables.reading import read_threads
from cqa_insights.history.events import Event, PostKind
from cqa_insights.keys import PREFIXES, get_post_kind, is_question_key, question_key, serialize_pk


class TableForum(Forum):
    """An adapter that describes each kind of post with a `Table`."""

    group_name = "groups__name"  # the lookup path from a user to the names of their groups

    @property
    @abstractmethod
    def questions(self) -> Table: ...

    @property
    @abstractmethod
    def answers(self) -> Table: ...

    @abstractmethod
    def visible_questions(self, user: User, rows: Rows) -> Rows:
        """Filter `rows` to the questions that `user` can view."""

    @abstractmethod
    def visible_answers(self, user: User, rows: Rows) -> Rows:
        """Filter `rows` to the answers that `user` can view if their question is visible."""

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        """Apply `action`, one of `actions`, to the post `row`, or reverse it if `on` is false."""
        raise NotImplementedError

    def get_action_row(self, action: str, post: str) -> Any:
        """Return the row that `action` writes, or None. The default is the row of `post`."""
        return self.get_post_row(post)

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        """Return the names of the fields of `get_action_row` that `action` writes.

        The default is the row's local fields from which its `Table` reads the action's effect.
        """
        table = self.get_table(post)
        if any(other.name == action and other.effect == "close" for other in self.actions()):
            return table.get_local_fields(table.closed, table.closed_at, table.close_reason)
        columns = (table.deleted, table.deleted_at, table.deleted_by, table.delete_reason)
        return table.get_local_fields(*columns)

    # Helpers for subclasses

    def get_tables(self) -> dict[PostKind, Table]:
        return {PostKind.QUESTION: self.questions, PostKind.ANSWER: self.answers}

    def get_table(self, post: str) -> Table:
        """Return the table that stores the post with the key `post`."""
        return self.get_tables()[get_post_kind(post) or PostKind.ANSWER]

    def get_post_row(self, post: str) -> Any:
        """Return the model instance with the key `post`, or None."""
        return self.get_table(post).filter_by_keys([post]).first()

    @staticmethod
    def save(row: Model, changes: dict[str, Any]) -> None:
        """Write only the fields in `changes`. Unlike `update()`, it sends the forum's signals."""
        for name, value in changes.items():
            setattr(row, name, value)
        row.save(update_fields=changes)

    # The `Forum` interface, derived from the tables

    def key_field(self, model: type[Model], prefix: str) -> str:
        table = self.get_table(prefix)
        return table.key if issubclass(model, table.rows.model) else "pk"

    def list_threads(self, cursor: str, limit: int) -> tuple[list[str], str]:
        created, key = self.questions.created, self.questions.key_column.attname
        rows = self.questions.rows.order_by(f"-{created}", f"-{key}")
        if cursor:
            timestamp, last_pk = cursor.split(" ", 1)
            at = datetime.fromisoformat(timestamp)
            is_earlier = Q((f"{created}__lt", at)) | Q((f"{key}__lt", last_pk))
            rows = rows.filter(is_earlier, Q((f"{created}__lte", at)))
        page = list(rows.values_list(created, key)[:limit])
        next_cursor = f"{page[-1][0].isoformat()} {page[-1][1]}" if len(page) == limit else ""
        return [question_key(pk) for _at, pk in page], next_cursor

    def read(self, threads: Collection[str]) -> Iterable[Event]:
        return read_threads(self.questions, self.answers, list(filter(is_question_key, threads)))

    def urls(self, posts: Collection[str]) -> dict[str, str]:
        return {
            PREFIXES[kind] + serialize_pk(getattr(row, table.key_column.attname)): url
            for kind, table, rows in self._group_by_kind(posts)
            for row in (rows.select_related(*table.url_needs) if table.url_needs else rows)
            if (url := table.url(row))
        }

    def visible(self, user: User, posts: Collection[str]) -> set[str]:
        filters = {
            PostKind.QUESTION: self.visible_questions,
            PostKind.ANSWER: self._filter_visible_answers,
        }
        keys: set[str] = set()
        for kind, table, rows in self._group_by_kind(posts):
            keys.update(_select_keys(kind, table, filters[kind](user, rows)))
        return keys.intersection(posts)

    def accepted(self, answers: Rows) -> Rows:
        questions = self.questions
        if questions.accepted:
            is_parent = Q((questions.key, OuterRef(self.answers.thread)))
            is_accepted = Q((questions.accepted, OuterRef("pk")))
            return answers.filter(Exists(questions.rows.filter(is_parent).filter(is_accepted)))
        return answers.filter(self.answers.accepted) if self.answers.accepted else answers.none()

    def posts_by(self, author: str) -> Iterator[str]:
        ids = parse_ids(get_user_model()._meta.pk, [author])
        for kind, table in self.get_tables().items():
            if isinstance(table.author, str):
                rows = table.rows.filter(**{f"{table.author}__in": ids})
                yield from _select_keys(kind, table, rows)

    def author_names(self, authors: Collection[str]) -> dict[str, str]:
        return {self.author_key(user): user.get_username() for user in _filter_users(authors)}

    def author_groups(self, authors: Collection[str]) -> dict[str, set[str]]:
        groups: dict[str, set[str]] = {author: set() for author in authors}
        if self._get_group_model():
            for pk, name in _filter_users(authors).values_list("pk", self.group_name):
                groups[serialize_pk(pk)] |= {name} if name else set()
        return groups

    def groups(self) -> list[str]:
        model, name = self._get_group_model(), self.group_name.partition("__")[2]
        if model is None:
            return []
        return sorted(set(use_primary(model._default_manager.all()).values_list(name, flat=True)))

    def perform(self, action: str, post: str, moderator: User | None, reason: str = "") -> None:
        self._run_action(action, post, True, moderator, reason)

    def reverse(self, action: str, post: str, moderator: User | None) -> None:
        self._run_action(action, post, False, moderator, "")

    def get_action_fields(self, action: str, post: str) -> dict[str, Any]:
        names = self.get_action_field_names(action, post)
        if not names or (row := self.get_action_row(action, post)) is None:
            return {}
        rows = type(row)._base_manager.using(self.database).filter(pk=row.pk).order_by()
        if transaction.get_connection(self.database).in_atomic_block:
            rows = rows.select_for_update()  # the values cannot change until the caller commits
        fields: dict[str, Any] = msgspec.to_builtins(rows.values(*names).first(), enc_hook=str)
        return fields or {}

    def set_action_fields(self, action: str, post: str, fields: Mapping[str, Any]) -> None:
        if not fields or (row := self.get_action_row(action, post)) is None:
            return
        changes = {}
        for name in fields.keys() & self.get_action_field_names(action, post):
            field = row._meta.get_field(name)
            value = None if fields[name] is None else field.to_python(fields[name])
            if field.is_relation and value is not None:
                targets = field.related_model._base_manager.using(self.database)
                if not targets.filter(Q((field.target_field.name, value))).exists():
                    continue  # its target has been deleted since
            if value != getattr(row, field.attname):
                changes[field.attname] = value
        if changes:
            self.save(row, changes)

    def check(self) -> list[checks.CheckMessage]:
        message = "{} has a composite primary key."
        hint = "Set the `key` of its Table to a unique column."
        return [
            checks.Error(message.format(table.rows.model._meta.label), hint, id="cqa_insights.E112")
            for table in self.get_tables().values()
            if not table.key_column.concrete
        ]

    def _run_action(self, name: str, post: str, on: bool, actor: User | None, reason: str) -> None:
        actions = [a for a in self.actions() if a.name == name and (on or a.reversible)]
        if not any(action.for_answers or is_question_key(post) for action in actions):
            raise ActionError(_("The forum cannot do that to this post."))
        try:
            with transaction.atomic(using=self.database):
                if (row := self.get_post_row(post)) is None:
                    raise ActionError(_("The post is no longer in the forum."))
                self.act(name, row, on, actor, reason)
        except (PermissionDenied, ProtectedError, RestrictedError) as error:
            message = str(error.args[0]) if error.args else _("The forum refused.")
            raise ActionError(message) from error

    def _filter_visible_answers(self, user: User, rows: Rows) -> Rows:
        """Filter `rows` to the visible answers whose question is visible too."""
        key, thread = self.questions.key, self.answers.thread
        questions = self.questions.rows.filter(**{f"{key}__in": rows.values(thread)})
        thread_ids = self.visible_questions(user, questions).order_by().values(key)
        return self.visible_answers(user, rows).filter(**{f"{thread}__in": thread_ids})

    def _group_by_kind(self, posts: Collection[str]) -> Iterator[tuple[PostKind, Table, Rows]]:
        for kind, table in self.get_tables().items():
            if keys := [post for post in posts if get_post_kind(post) is kind]:
                yield kind, table, table.filter_by_keys(keys)

    def _get_group_model(self) -> type[Model] | None:
        relation = getattr(get_user_model(), self.group_name.partition("__")[0], None)
        return relation.field.related_model if relation else None


def _select_keys(kind: PostKind, table: Table, rows: Rows) -> list[str]:
    pks = rows.order_by().values_list(table.key, flat=True)
    return [PREFIXES[kind] + serialize_pk(pk) for pk in pks]


def _filter_users(authors: Collection[str]) -> Rows:
    users = get_user_queryset()
    return users.filter(pk__in=parse_ids(users.model._meta.pk, filter(None, authors)))
