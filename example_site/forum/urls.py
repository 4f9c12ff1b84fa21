from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from example_site.forum import actions, pages

POST_ACTIONS = [
    path("edit/", actions.edit_post, name="edit"),
    path("vote/", actions.toggle_vote, name="vote"),
    path("comment/", actions.create_comment, name="comment"),
    path("delete/", actions.delete_post, name="delete"),
]
login_view = LoginView.as_view(template_name="forum/form.html", extra_context={"action": "Log in"})

app_name = "forum"
urlpatterns = [
    path("", pages.question_list, name="newest"),
    path("topics/", pages.topic_list, name="topics"),
    path("topics/<str:slug>/", pages.question_list, name="topic"),
    path("ask/", actions.create_question, name="ask"),
    path("questions/<int:pk>/", pages.question_detail, name="question"),
    path("questions/<int:pk>/answer/", actions.create_answer, name="answer"),
    path("questions/<int:pk>/", include(POST_ACTIONS), {"kind": "question"}),
    path("answers/<int:pk>/accept/", actions.toggle_acceptance, name="accept"),
    path("answers/<int:pk>/", include(POST_ACTIONS), {"kind": "answer"}),
    path("signup/", actions.sign_up, name="signup"),
    path("login/", login_view, name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
]
