from abc import ABC, abstractmethod
from typing import Any, NoReturn
from unittest import SkipTest

from django.test import Client

from cqa_insights.forums.base import User


class Driver(ABC):
    """Operates a forum through the forum's views or functions, never through the adapter.

    A question or an answer is the model instance that the forum passes to its templates.
    """

    def set_up(self) -> None:
        """Create the categories, permissions and settings that posting requires."""
        return

    @abstractmethod
    def member(self, name: str) -> User:
        """Create a user who can post."""

    @abstractmethod
    def moderator(self, name: str) -> User:
        """Create a user who can moderate."""

    @abstractmethod
    def ask(self, user: User, title: str, body: str) -> Any:
        """Create and return a public question."""

    @abstractmethod
    def answer(self, user: User, question: Any, body: str) -> Any: ...

    @abstractmethod
    def edit(self, user: User, post: Any, body: str) -> None: ...

    @abstractmethod
    def delete(self, moderator: User, post: Any) -> None:
        """Delete `post`, permanently if the forum supports it."""

    @abstractmethod
    def make_private(self, moderator: User, question: Any) -> None:
        """Make the thread of `question` visible to `moderator` and not to other members."""

    # Optional methods. Each of the adapter's `capabilities` requires one of the first four.

    def vote(self, user: User, post: Any) -> None:
        raise NotImplementedError

    def accept(self, asker: User, answer: Any) -> None:
        raise NotImplementedError

    def close(self, moderator: User, question: Any) -> None:
        raise NotImplementedError

    def report(self, user: User, post: Any) -> None:
        raise NotImplementedError

    def hide(self, moderator: User, post: Any) -> None:
        skip_unsupported("hiding")

    def restore(self, moderator: User, post: Any) -> None:
        skip_unsupported("hiding")

    def merge(self, moderator: User, source: Any, target: Any) -> None:
        skip_unsupported("merging")

    def message(self, sender: User, recipient: User, text: str) -> None:
        skip_unsupported("private messages")

    def delete_account(self, user: User) -> None:
        """Delete `user` as the site does, with or without their posts."""
        skip_unsupported("account deletion")

    def merge_accounts(self, source: User, target: User) -> None:
        """Reassign the posts of `source` to `target`, and delete `source`."""
        skip_unsupported("account merging")

    def client(self, user: User) -> Client:
        """Return a test client in which `user` is logged in."""
        client = Client()
        if user.is_authenticated:
            client.force_login(user)
        return client

    def submit(self, user: User, url: str, **fields: Any) -> None:
        """POST `fields` to `url` as `user`, and assert that the view redirects."""
        response = self.client(user).post(url, fields)
        assert response.status_code == 302, response.content.decode()


def skip_unsupported(feature: str) -> NoReturn:
    raise SkipTest(f"the forum has no {feature}")
