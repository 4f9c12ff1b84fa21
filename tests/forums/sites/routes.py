"""The URL patterns that each site adds to its forum's."""

from django.urls import include, path

from cqa_insights.admin import moderation_site

INSIGHTS_URLPATTERNS = [
    path("cqa/api/", include("cqa_insights.api.urls")),
    path("cqa/", moderation_site.urls),
]
