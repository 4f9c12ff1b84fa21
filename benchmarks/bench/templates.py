"""Load the example site's templates without the tags that `BENCH_TAGS` does not match."""

import os
import re

from django.template import Library, Origin
from django.template.loaders import app_directories

TAG_PATTERN = os.environ["BENCH_TAGS"]

register = Library()
register.simple_tag(lambda answers: list(answers), name="unranked")  # replaces cqa_ranked


class Loader(app_directories.Loader):
    def get_contents(self, origin: Origin) -> str:
        source = super().get_contents(origin)
        if not TAG_PATTERN:
            source = re.sub(r"({% load [^%]*)cqa_insights", r"\1static", source)
        return re.sub(r"{% cqa_(\w+) ?(.*?) ?%}", _filter_tag, source)


def _filter_tag(tag: re.Match[str]) -> str:
    if re.fullmatch(TAG_PATTERN, tag[1]):
        return tag[0]
    return f"{{% unranked {tag[2]} %}}" if tag[1] == "ranked" else ""
