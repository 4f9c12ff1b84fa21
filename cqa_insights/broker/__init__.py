"""Routes tasks to Celery queues and publishes them. Importable before `django.setup()`."""
