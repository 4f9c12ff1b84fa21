"""Entries for Celery beat. A settings module may import this."""

from celery.schedules import crontab

BEAT_SCHEDULE = {
    "cqa_insights.sweep": {
        "task": "cqa_insights.sweep",
        "schedule": 60,
        "options": {"expires": 55},
    },
    "cqa_insights.train": {"task": "cqa_insights.train", "schedule": crontab(minute=17, hour=3)},
}
