"""The template tags as Jinja2 functions."""

from functools import partial

from jinja2 import Environment, pass_context
from jinja2.ext import Extension

from cqa_insights.templatetags.cqa_insights import TAGS


class InsightsExtension(Extension):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.globals.update({name: pass_context(partial(tag)) for name, tag in TAGS.items()})
