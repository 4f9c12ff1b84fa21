from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from django.conf import settings
from django.core import checks
from django.db import router
from django.db.models import Model, Q
from django.utils.translation import gettext as _

from cqa_insights.forums.base import Action, Capability, Remit, User
from cqa_insights.forums.mapped.access import ModeratorPolicy, Rule, build_rule
from cqa_insights.forums.mapped.fields import FieldResolver, get_model
from cqa_insights.forums.mapped.posts import MappedAnswers, MappedPosts, MappedQuestions
from cqa_insights.forums.mapped.schema import MappingError, parse_mapping, suggest_choice
from cqa_insights.forums.tables import Rows, Table, TableForum
from cqa_insights.history.events import PostKind
from cqa_insights.keys import PREFIXES, get_post_kind, question_key, serialize_pk


class ResolvedMapping:
    """A whole mapping, validated and resolved against the site's models."""

    def __init__(self, setting: dict[str, Any]) -> None:
        self.mapping = mapping = parse_mapping(setting)
        question = FieldResolver(get_model("question.model", mapping.question.model), "question")
        answer = FieldResolver(get_model("answer.model", mapping.answer.model), "answer")
        for resolver in (question, answer):
            if not resolver.model._meta.pk.concrete:
                message = f"{resolver.model._meta.label} has a composite primary key."
                hint = "Use a one-column key, or write a TableForum that names a unique column."
                raise resolver.build_error("E112", "model", message, hint)
        has_one_table = question.concrete_model is answer.concrete_model
        if has_one_table and not (mapping.question.where and mapping.answer.where):
            message = f"Questions and answers share {question.model._meta.label}."
            hint = 'Give each a "where", such as {"parent__isnull": True} and its opposite.'
            raise MappingError("E110", "", message, hint)
        self.database = database = mapping.database or router.db_for_write(question.model)
        if database not in settings.DATABASES:
            hint = suggest_choice(database, settings.DATABASES)
            raise MappingError("E111", "database", f"There is no database {database!r}.", hint)

        self.questions = MappedQuestions(question, mapping.question, answer.model, database)
        self.answers = MappedAnswers(answer, mapping.answer, question.model, database)
        self.posts: dict[PostKind, MappedPosts[Any]] = {
            PostKind.QUESTION: self.questions,
            PostKind.ANSWER: self.answers,
        }
        self.question_rule = build_rule(self.questions, "visible", mapping.visible)
        self.answer_rule = build_rule(self.answers, "visible_answers", mapping.visible_answers)
        self.moderators = ModeratorPolicy(mapping, self.questions)


class MappedForum(TableForum):
    """A `TableForum` whose tables, permissions and actions are derived from `mapping`."""

    def __init__(self, mapping: dict[str, Any]) -> None:
        self.mapping = mapping

    @cached_property
    def resolved(self) -> ResolvedMapping:
        """The mapping, resolved lazily so that an invalid one fails a check and not the startup."""
        return ResolvedMapping(self.mapping)

    @property
    def questions(self) -> Table:
        return self.resolved.questions.table

    @property
    def answers(self) -> Table:
        return self.resolved.answers.table

    @property
    def database(self) -> str:
        return self.resolved.database

    @property
    def capabilities(self) -> frozenset[Capability]:  # type: ignore[override]
        tables = self.get_tables().values()
        is_supported: dict[Capability, bool] = {
            "votes": any(table.votes or table.score for table in tables),
            "accepting": any(table.accepted for table in tables),
            "closing": bool(self.questions.closed),
        }
        return frozenset(name for name in is_supported if is_supported[name])

    def watched(self) -> Sequence[type[Model]]:
        sections = self.resolved.posts.values()
        post_models = [posts.resolver.concrete_model for posts in sections]
        linked_models = [key.model for posts in sections for key in posts.foreign_keys]
        return list(dict.fromkeys(post_models + linked_models))

    def thread_key(self, row: Model) -> str | None:
        sections = self.resolved.posts.values()
        referenced_posts = (
            key.get_post(row, posts.table.rows) for posts in sections for key in posts.foreign_keys
        )
        for post in filter(None, chain([row], referenced_posts)):
            for posts in sections:
                if post in posts and (pk := posts.get_thread_pk(post)) is not None:
                    return question_key(pk)
        return None

    def post_key(self, row: Model) -> str | None:
        for kind, posts in self.resolved.posts.items():
            if row in posts:
                return PREFIXES[kind] + serialize_pk(row.pk)
        return None

    def visible_questions(self, user: User, rows: Rows) -> Rows:
        return self._filter_visible(self.resolved.question_rule, user, rows, "")

    def visible_answers(self, user: User, rows: Rows) -> Rows:
        question_path = f"{self.resolved.answers.question_field.name}__"
        return self._filter_visible(self.resolved.answer_rule, user, rows, question_path)

    def _filter_visible(self, rule: Rule, user: User, rows: Rows, question_path: str) -> Rows:
        """Filter `rows` to those that `user` moderates or that `rule` permits."""
        remit = self.remit(user)
        if remit.everything:
            return rows
        permitted = rule(user, rows)
        if not remit.topics:
            return permitted
        is_moderated = Q((f"{question_path}{self.questions.topics}__in", remit.topics))
        return rows.filter(is_moderated | Q(pk__in=permitted.values("pk")))

    def remit(self, user: User) -> Remit:
        return self.resolved.moderators.get_remit(user)

    def moderators(self) -> Iterable[User]:
        return self.resolved.moderators.get_users()

    def actions(self) -> Sequence[Action]:
        questions, answers = self.resolved.questions, self.resolved.answers
        actions = []
        if questions.deleted:
            actions.append(Action("remove", _("Remove"), "delete", True, bool(answers.deleted)))
        if questions.closed:
            choices = questions.close_reason.flatchoices if questions.close_reason else ()
            reasons = {str(code): str(label) for code, label in choices}
            actions.append(Action("close", _("Close"), "close", True, False, reasons))
        if not (questions.deleted and answers.deleted):
            actions.append(Action("delete", _("Delete for good"), "delete", reversible=False))
        return actions

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        if action == "delete":
            row.delete()
        elif action == "close":
            self.save(row, self.resolved.questions.get_closing_changes(on, reason))
        else:
            sections = (posts for posts in self.resolved.posts.values() if row in posts)
            self.save(row, next(sections, self.resolved.answers).get_removal_changes(on, moderator))

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        questions = self.resolved.questions
        posts = self.resolved.posts[get_post_kind(post) or PostKind.ANSWER]
        if action == "close" and posts is questions and questions.closed:
            return list(questions.get_closing_changes(True, ""))
        if action == "remove" and posts.deleted:
            return list(posts.get_removal_changes(True, None))
        return []

    def check(self) -> list[checks.CheckMessage]:
        try:
            resolved = self.resolved
        except MappingError as error:
            return [checks.Error(error.message, hint=error.hint, id=f"cqa_insights.{error.code}")]
        warnings: list[checks.CheckMessage] = []
        if resolved.mapping.visible is None:
            message = 'The mapping has no "visible", so only moderators see insights.'
            hint = 'Set "visible" to "moderators", "members", "everyone" or a filter on questions.'
            warnings.append(checks.Warning(message, hint=hint, id="cqa_insights.W101"))
        if not hasattr(model := resolved.questions.model, "get_absolute_url"):
            message = "The review queue and the lists cannot link to questions."
            hint = f"Add a get_absolute_url() method to {model._meta.label}."
            warnings.append(checks.Warning(message, hint=hint, id="cqa_insights.W102"))
        return warnings
