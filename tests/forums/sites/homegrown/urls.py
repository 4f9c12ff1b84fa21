from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from routes import INSIGHTS_URLPATTERNS

from homegrown.models import Entry

PAGE = """{% load cqa_insights %}{% cqa_popularity entry %}{% cqa_similar entry %}
{% cqa_ranked entry.replies.all as replies %}
{% for reply in replies %}{{ reply.content }}{% endfor %}"""


def render_entry(request, pk):
    context = RequestContext(request, {"entry": Entry.objects.get(pk=pk)})
    return HttpResponse(Template(PAGE).render(context))


urlpatterns = [*INSIGHTS_URLPATTERNS, path("entries/<uuid:pk>/", render_entry)]
