from django.contrib import admin
from django.urls import include, path

from cqa_insights.admin import moderation_site

urlpatterns = [
    path("admin/", admin.site.urls),
    path("moderate/", moderation_site.urls),
    path("cqa/api/", include("cqa_insights.api.urls")),
    path("", include("example_site.forum.urls")),
]
