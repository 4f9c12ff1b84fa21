import jinja2
import pytest
from django.contrib.auth.models import AnonymousUser
from django.core.cache import cache
from django.template import engines

from cqa_insights.jinja import InsightsExtension


@pytest.fixture(autouse=True)
def _reset_throttles():
    cache.clear()


@pytest.fixture
def render(db, rf, caplog):
    """Return a function that renders a template. Tags log their errors, so it checks the log."""

    def render_template(source, user=None, jinja=False, expect_error=False, **context):
        request = rf.get("/")
        request.user = user or AnonymousUser()
        if jinja:
            environment = jinja2.Environment(extensions=[InsightsExtension], autoescape=False)
            html = environment.from_string(source).render(request=request, **context)
        else:
            template = engines["django"].from_string("{% load cqa_insights %}" + source)
            html = template.render(context, request)
        assert [r.levelname for r in caplog.records] == ["ERROR"] * expect_error, caplog.text
        caplog.clear()
        return html

    return render_template
