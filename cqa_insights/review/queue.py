"""Queries on the queue. Each is bounded: by a page size, `COUNT_LIMIT` or `SEARCH_LIMIT`."""

from collections.abc import Collection
from datetime import timedelta
from itertools import batched

from django.db.models import Exists, OuterRef, Q, QuerySet

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.text import sanitize_text
from cqa_insights.models import ReviewItem, ThreadTopic
from cqa_insights.models.base import now
from cqa_insights.review import permissions
from cqa_insights.review.items import load_erased_text
from cqa_insights.utils.pagination import CursorPaginator

COUNT_LIMIT = 1000
SEARCH_LIMIT = 500
MAX_AUTHORS_PER_WORD = 100
AGES = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}

ItemQuerySet = QuerySet[ReviewItem]


def get_items(user: User) -> ItemQuerySet:
    """Return the items in the topics that `user` moderates. Pass a page to `filter_readable`."""
    remit = get_forum().remit(user)
    if remit.everything:
        return ReviewItem.objects.all()
    return ReviewItem.objects.filter(_has_any_topic(*remit.topics))


def filter_readable(user: User, items: Collection[ReviewItem]) -> list[ReviewItem]:
    """Return those of `items` whose posts the forum lets `user` read.

    An erased author's items get the forum's text, so the result is for display and never saved.
    """
    posts = permissions.get_readable_posts(user, {item.post: item.thread for item in items})
    readable_items = [item for item in items if item.post in posts]
    load_erased_text(readable_items)
    return readable_items


def count_pending_items(user: User) -> int:
    """Count the pending items of `user`, up to `COUNT_LIMIT`."""
    return count_items(filter_items(get_items(user)))


def count_items(items: ItemQuerySet) -> int:
    return items.order_by()[:COUNT_LIMIT].count()


def filter_items(
    items: ItemQuerySet,
    state: str = ReviewItem.State.OPEN,
    kind: str = "",
    topic: str = "",
    reason: str = "",
    age: str = "",
) -> ItemQuerySet:
    """Filter `items` by each argument that is not empty.

    `reason` is a reason code, "report" or "sample". `age` is a key of `AGES`, or "older".
    """
    conditions = [Q(**{name: value}) for name, value in (("state", state), ("kind", kind)) if value]
    if topic:
        items = items.filter(_has_any_topic(*_find_topics(items, topic)))
    if reason == ReviewItem.Source.SAMPLE:
        conditions.append(Q(source=reason))
    elif reason == ReviewItem.Source.REPORT:
        conditions.append(Q(reports__0__isnull=False))
    elif reason:
        conditions.append(Q(reasons__icontains=f'"{reason}"'))
    if age in AGES:
        conditions.append(Q(posted_at__gte=now() - AGES[age]))
    elif age:
        conditions.append(Q(posted_at__lt=now() - AGES["week"]))
    return items.filter(*conditions)


def search_items(user: User, items: ItemQuerySet, search: str = "", **filters: str) -> ItemQuerySet:
    """Apply `filters` as `filter_items` does, and keep the newest with every word of `search`.

    A word may be in the title, the text or the author's name. Unreadable matches are dropped before
    pagination, so that the existence of a next page does not disclose them.
    """
    items = filter_items(items, **filters)
    if not (words := sanitize_text(search).split()):
        return items
    names, matches = _get_author_names(items), items
    for word in words:
        authors = [key for key, name in names if word.casefold() in name][:MAX_AUTHORS_PER_WORD]
        in_text = Q(title__icontains=word) | Q(text__icontains=word)
        matches = matches.filter(in_text | Q(author__in=authors))
    newest = dict(matches.order_by("-pk").values_list("post", "thread")[:SEARCH_LIMIT])
    return items.filter(post__in=permissions.get_readable_posts(user, newest))


def get_pending_clusters(
    items: ItemQuerySet, after: int | None, size: int
) -> list[list[ReviewItem]]:
    """Return `size` clusters of `items`, by their first item's priority, after the id `after`."""
    earlier = items.filter(cluster=OuterRef("cluster"), pk__lt=OuterRef("pk"))
    paginator = CursorPaginator(items.filter(~Exists(earlier)), "-priority")
    first_items = paginator.get_page(size, paginator.find_cursor(after)).rows
    clusters = {item.cluster: [item] for item in first_items}
    others = items.filter(cluster__in=clusters).exclude(pk__in=[item.pk for item in first_items])
    for item in others.order_by("pk"):
        clusters[item.cluster].append(item)
    return list(clusters.values())


def get_resolved_items(items: ItemQuerySet, after: int | None, size: int) -> list[ReviewItem]:
    """Return `size` of `items`, latest decision first, after the item with the id `after`."""
    paginator = CursorPaginator(items, "-decided_at")
    return paginator.get_page(size, paginator.find_cursor(after)).rows


def _get_author_names(items: ItemQuerySet) -> list[tuple[str, str]]:
    """Return the key and the casefolded name of each author of `items`, shortest name first."""
    authors = items.exclude(author="").order_by().values_list("author", flat=True).distinct()
    batches = map(get_forum().author_names, batched(authors, 900))
    names = [(key, name.casefold()) for batch in batches for key, name in batch.items()]
    return sorted(names, key=lambda pair: len(pair[1]))


def _find_topics(items: ItemQuerySet, name: str) -> list[str]:
    """Return the topics of `items` that casefold to `name`. SQLite folds only ASCII."""
    topics = ThreadTopic.objects.filter(thread__in=items.values("thread"))
    names = topics.values_list("name", flat=True).distinct()
    return [other for other in names if other.casefold() == name.casefold()]


def _has_any_topic(*names: str) -> Exists:
    return Exists(ThreadTopic.objects.filter(thread=OuterRef("thread"), name__in=names))
