from django.urls import include, path
from django.views.i18n import JavaScriptCatalog
from routes import INSIGHTS_URLPATTERNS

urlpatterns = [
    *INSIGHTS_URLPATTERNS,
    path("", include("misago.urls", namespace="misago")),
    path("django-i18n.js", JavaScriptCatalog.as_view(), name="django-i18n"),
]
