from askbot_project.urls import urlpatterns as forum_urlpatterns
from routes import INSIGHTS_URLPATTERNS

urlpatterns = [*INSIGHTS_URLPATTERNS, *forum_urlpatterns]
