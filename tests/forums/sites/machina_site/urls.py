from django.urls import include, path
from routes import INSIGHTS_URLPATTERNS

urlpatterns = [*INSIGHTS_URLPATTERNS, path("", include("machina.urls"))]
