"""Permission checks for the queue, based on the forum's adapter."""

from collections.abc import Mapping

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.events import Post
from cqa_insights.models import ReviewItem, ThreadTopic


def can_moderate(user: User) -> bool:
    return bool(get_forum().remit(user))


def can_configure(user: User) -> bool:
    """Return whether `user` may change the settings and the models, which affect the whole forum.

    Some forums grant rights by area only, so a superuser who moderates any area may too.
    """
    remit = get_forum().remit(user)
    return remit.everything or bool(remit and getattr(user, "is_superuser", False))


def get_readable_posts(user: User, threads_by_post: Mapping[str, str]) -> set[str]:
    """Return the posts in `threads_by_post` that the forum lets `user` read, hidden or not.

    A hard-deleted post has the visibility of its thread, or else of the thread's last topics.
    """
    forum, keys = get_forum(), {*threads_by_post, *threads_by_post.values()}
    visible = forum.visible(user, keys) if keys else set()
    if unresolved := {thread for post, thread in threads_by_post.items() if post not in visible}:
        existing = {event.id for event in forum.read(unresolved) if isinstance(event, Post)}
        deleted_threads, remit = unresolved - existing, forum.remit(user)
        if not remit.everything:
            topics = ThreadTopic.objects.filter(thread__in=deleted_threads, name__in=remit.topics)
            deleted_threads = set(topics.values_list("thread", flat=True))
        readable_threads = visible | deleted_threads
        deleted_posts = threads_by_post.keys() - existing
        visible |= {post for post in deleted_posts if threads_by_post[post] in readable_threads}
    return visible.intersection(threads_by_post)


def can_approve(user: User, item: ReviewItem) -> bool:
    """Return whether `user` may approve `item`: an author may only as its sole moderator."""
    forum = get_forum()
    key = forum.author_key(user)
    # An anonymous post has no author in our tables, so query the forum.
    if not (item.author == key if item.author else item.post in forum.posts_by(key)):
        return True
    others = (other for other in forum.moderators() if forum.author_key(other) != key)
    return not any(forum.remit(other).covers(item.topics) for other in others)


def get_moderators_by_key() -> dict[str, User]:
    forum = get_forum()
    return {forum.author_key(user): user for user in forum.moderators()}
