from datetime import datetime

import nh3
from django import template
from django.db.models import Count, Q, QuerySet
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince
from markdown_it import MarkdownIt

from example_site.forum.access import RequestUser, get_visible_topics
from example_site.forum.models import Notice, Topic

register = template.Library()
_MARKDOWN = MarkdownIt("commonmark")


@register.filter
def render_markdown(text: str) -> SafeString:
    return mark_safe(nh3.clean(_MARKDOWN.render(text), link_rel="nofollow ugc noopener"))


@register.filter
def format_age(timestamp: datetime) -> str:
    age = timesince(timestamp, depth=1)
    return "just now" if age.startswith("0") else f"{age} ago"


@register.simple_tag
def get_topics_by_size(user: RequestUser) -> QuerySet[Topic]:
    count = Count("questions", filter=Q(questions__deleted_at=None))
    return (
        get_visible_topics(user).annotate(question_count=count).order_by("-question_count", "name")
    )


@register.simple_tag
def get_notices() -> QuerySet[Notice]:
    return Notice.objects.all()
