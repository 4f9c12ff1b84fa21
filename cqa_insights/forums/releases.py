"""The releases of each forum that its built-in adapter supports."""

import re
from importlib import import_module, metadata

from django.core.checks import CheckMessage, Error, Warning

type Release = tuple[int, int]  # a major and a minor version

# Each key is both a value of `CQA_INSIGHTS["FORUM"]` and the name of the forum's package.
SUPPORTED_RELEASES: dict[str, list[Release]] = {
    "askbot": [(0, 13), (0, 14)],
    "machina": [(1, 3)],
    "misago": [(0, 39)],
    "spirit": [(0, 14)],
}
FIRST_INCOMPATIBLE_RELEASE: dict[str, Release] = {"misago": (0, 40)}  # new models and permissions


def check_release(forum: object) -> list[CheckMessage]:
    """Check the installed release of `forum`, a `FORUM` value, without importing its adapter."""
    if not (isinstance(forum, str) and forum in SUPPORTED_RELEASES):
        return []
    try:
        numbers = re.findall(r"\d+", _get_version(forum))[:3]
    except ImportError:  # the forum is not installed, which E002 reports
        return []
    release = tuple(map(int, numbers[:2]))
    if release in SUPPORTED_RELEASES[forum]:
        return []
    installed = f"{forum} {'.'.join(numbers) or 'of an unknown version'}"
    supported = " or ".join(f"{major}.{minor}" for major, minor in SUPPORTED_RELEASES[forum])
    hint = f"Install {forum} {supported}, or a release of django-cqa-insights that supports yours."
    if forum in FIRST_INCOMPATIBLE_RELEASE and release >= FIRST_INCOMPATIBLE_RELEASE[forum]:
        message = f"The adapter does not work with {installed}."
        return [Error(message, hint=hint, id="cqa_insights.E201")]
    message = f"The adapter has not been tested with {installed}."
    return [Warning(message, hint=hint, id="cqa_insights.W201")]


def _get_version(forum: str) -> str:
    """Return the package's own version if it has one: a source checkout has no metadata."""
    if forum == "machina":
        return metadata.version("django-machina")
    package = import_module(forum)
    return str(getattr(package, "__version__", None) or getattr(package, "VERSION", ""))
