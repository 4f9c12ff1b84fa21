from django.contrib import admin

from example_site.forum.models import Answer, Question, Topic

USER_FIELDS = ["author", "deleted_by"]

admin.site.register(Topic, list_display=["name", "is_private"], raw_id_fields=["members"])
admin.site.register(
    Question,
    list_display=["title", "topic", "created_at"],
    search_fields=["title"],
    raw_id_fields=[*USER_FIELDS, "accepted_answer"],
)
admin.site.register(Answer, raw_id_fields=[*USER_FIELDS, "question"])
