from argparse import ArgumentParser
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.management.base import BaseCommand, CommandError

from cqa_insights.forums import Forum, get_forum
from cqa_insights.forums.base import UNDATED, User
from cqa_insights.history.events import Question, is_removal
from cqa_insights.history.text import get_plain_text
from cqa_insights.history.threads import PostState, Thread, group_threads

MAX_ANSWER_COUNT = 5


class Command(BaseCommand):
    help = "Print the newest threads as the app reads them, with who can see each. Writes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--threads", type=int, default=5, help="how many (default 5)")
        parser.add_argument("--user", action="append", default=[], help="also look as this user")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["threads"] < 1:
            raise CommandError("--threads must be at least 1.")
        forum = get_forum()
        viewers = find_viewers(forum, options["user"])
        keys, _cursor = forum.list_threads("", options["threads"])
        lines = [
            f"The forum has: {', '.join(sorted(forum.capabilities)) or 'posts only'}",
            f"Moderators can: {', '.join(action.name for action in forum.actions()) or 'approve'}",
        ]
        for thread in reversed(group_threads(forum.read(keys))):
            lines += ["", *format_thread(forum, thread, viewers)]
        for line in lines if keys else [*lines, "It has no questions yet."]:
            # A post must not be able to send control codes to the terminal.
            self.stdout.write("".join(c if c.isprintable() else "\ufffd" for c in line))


def find_viewers(forum: Forum, usernames: list[str]) -> dict[str, User]:
    """Return a visitor, a recent ordinary member, a moderator, and the users in `usernames`."""
    users: Any = get_user_model()._default_manager
    viewers: dict[str, User] = {"visitors": AnonymousUser()}
    members = (user for user in users.order_by("-pk")[:50] if user.is_active)
    for role, candidates in (
        ("member", (user for user in members if not forum.remit(user))),
        ("moderator", iter(forum.moderators())),
    ):
        if user := next(candidates, None):
            viewers[f"{user.get_username()} ({role})"] = user
    for name in usernames:
        viewers[name] = users.filter(**{users.model.USERNAME_FIELD: name}).first()
        if viewers[name] is None:
            raise CommandError(f"There is no user {name!r}.")
    return viewers


def format_thread(forum: Forum, thread: Thread, viewers: dict[str, User]) -> Iterator[str]:
    states = dict(list(thread.states.items())[: 1 + MAX_ANSWER_COUNT])
    names = forum.author_names({state.post.author for state in states.values()})
    urls = forum.urls(states)
    visible = {name: forum.visible(user, states) for name, user in viewers.items()}
    for key, state in states.items():
        post, text = state.post, get_plain_text(state.post)
        indent = "" if isinstance(post, Question) else "    "
        timestamp = "undated" if post.at == UNDATED else f"{post.at:%Y-%m-%d %H:%M} UTC"
        author = names.get(post.author, "nobody")
        yield f"{indent}{key} by {author}, {timestamp}  {urls.get(key, '(no link)')}"
        if isinstance(post, Question):
            yield f"  title: {text.title}"
            yield f"  topics: {', '.join(post.topics) or 'none'}"
        yield f"{indent}  text: {shorten(text.body, 100, placeholder=' ...')}"
        yield f"{indent}  state: {', '.join(format_state(state))}"
        audience = ", ".join(name for name in visible if key in visible[name])
        yield f"{indent}  seen by: {audience or 'none of these'}"
    if omitted_count := len(thread.states) - len(states):
        yield f"    and {omitted_count} more"


def format_state(state: PostState) -> Iterator[str]:
    yield f"score {state.score}"
    counts = {"comments": state.comment_count, "bookmarks": state.bookmark_count}
    yield from (f"{name} {count}" for name, count in counts.items() if count)
    if state.accepted:
        yield "accepted"
    for name, removal in (("closed", state.closed), ("deleted", state.deleted)):
        if removal:
            label = "counts as a bad post" if is_removal(removal) else "not held against it"
            yield f"{name} ({label})"
