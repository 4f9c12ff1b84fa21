"""The state that the tags of one request share, and the decorator that registers a tag."""

import logging
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from inspect import signature
from typing import Any
from weakref import WeakKeyDictionary

from django.contrib.auth.models import AnonymousUser
from django.template.loader import get_template
from django.utils.safestring import SafeString
from django.utils.translation import get_language

from cqa_insights.insights import InsightReader

logger = logging.getLogger(__name__)

type Context = Any  # Django's or Jinja2's
type Tag = Callable[..., Any]
type BadgeCache = dict[Hashable, SafeString]  # markup by the template's values

TAGS: dict[str, Tag] = {}

# By template, then by language. An entry is dropped when its template is reloaded.
_badge_caches: WeakKeyDictionary[Any, dict[Any, BadgeCache]] = WeakKeyDictionary()


class RequestState:
    def __init__(self, request: Any) -> None:
        self.request = request
        self.user = getattr(request, "user", None) or AnonymousUser()
        self._has_failed = False
        self._keys: dict[int, tuple[str, Any]] = {}  # the reference keeps an `id` from being reused
        self._badge_caches: dict[str, BadgeCache] = {}

    @classmethod
    def from_context(cls, context: Context) -> "RequestState":
        """Return the state stored on the request, or on `context` if it has no request."""
        request = getattr(context, "request", None) or context.get("request")
        attributes = (context if request is None else request).__dict__
        if "_cqa_tag_state" not in attributes:
            attributes["_cqa_tag_state"] = cls(request)
        state: RequestState = attributes["_cqa_tag_state"]
        return state

    @cached_property
    def reader(self) -> InsightReader:
        return InsightReader(self.user)

    def get_key(self, post: Any) -> str:
        """Return the key of `post`, which is an instance of a forum model or already a key."""
        if not post or isinstance(post, str):
            return post or ""
        if id(post) not in self._keys:
            self._keys[id(post)] = self.reader.forum.post_key(post) or "", post
        return self._keys[id(post)][0]

    def call_with_fallback(self, function: Tag, fallback: Callable[[], Any], *args: Any) -> Any:
        """Return `function(*args)`, or `fallback()` once any call of this request has raised."""
        if not self._has_failed:
            try:
                return function(*args)
            except Exception:
                self._has_failed = True
                logger.exception("A tag failed. The remaining tags of this request are disabled.")
        return fallback()

    def render_badge(self, name: str, **values: Hashable) -> SafeString:
        """Render the template `name` once per `values` and language, since lists repeat badges."""
        if name not in self._badge_caches:
            by_language = _badge_caches.setdefault(_get_tag_template(name).template, {})
            self._badge_caches[name] = by_language.setdefault(get_language(), {})
        cache, cache_key = self._badge_caches[name], tuple(values.values())
        if cache_key not in cache:
            cache[cache_key] = render_tag_template(name, **values)
        return cache[cache_key]


def render_tag_template(name: str, **values: Any) -> SafeString:
    return SafeString(_get_tag_template(name).render(values).strip())


def _get_tag_template(name: str) -> Any:
    return get_template(f"cqa_insights/tags/{name}.html")


def register_tag(function: Tag, fallback: Tag | None = None) -> Tag:
    """Register `function`, whose first parameter is a `RequestState`, in `TAGS`.

    After an error in a request, the tag returns "", or the result of `fallback` for its arguments.
    """

    def wrapper(context: Context, *args: Any, **kwargs: Any) -> Any:
        state = RequestState.from_context(context)
        if fallback:  # `function` may have consumed an iterator before it raised
            args = tuple(list(arg) if isinstance(arg, Iterator) else arg for arg in args)
        get_default = partial(fallback, *args, **kwargs) if fallback else str
        return state.call_with_fallback(partial(function, **kwargs), get_default, state, *args)

    # Django checks a tag's arguments against its signature when it compiles the template.
    original = signature(function)
    first, *others = original.parameters.values()
    parameters = [first.replace(name="context"), *others]
    vars(wrapper)["__signature__"] = original.replace(parameters=parameters)
    TAGS[function.__name__] = wrapper
    return wrapper
