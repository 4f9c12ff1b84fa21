"""A new environment and a new Django project, set up as a reader of the docs would."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

from tests.stack import ROOT, Stack, find_free_port, is_listening
from tests.visitor import SiteClient

# Linked from this environment, to save minutes. pip resolves and installs all the rest.
LARGE_PACKAGES = re.compile(
    "torch|triton|nvidia.*|cuda.*|sympy|networkx|transformers|numpy|scipy|scikit.learn|lightgbm"
)

# The forum that the reader already has.
MODELS = """
from django.conf import settings
from django.db import models

class Post(models.Model):
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    body = models.TextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

class Question(Post):
    title = models.CharField(max_length=200)

    def get_absolute_url(self):
        return f"/questions/{self.pk}/"

class Answer(Post):
    question = models.ForeignKey(Question, models.CASCADE, related_name="answers")
"""
URLS = """
from django.views.generic import DetailView
from qa.models import Question

urlpatterns += [path("questions/<int:pk>/", DetailView.as_view(model=Question))]
"""
POST = """
from django.contrib.auth.models import User
from qa.models import Question

author = User.objects.get(username="admin")
question = Question.objects.create(author=author, **{fields})
for body in ("Let it cool for a day before you cut it.", "Bake it to 96 degrees inside."):
    question.answers.create(author=author, body=body)
print(question.pk)
"""


def read_code_blocks(page, heading, language):
    """Return the code blocks in `language` under `heading` of the document `page`."""
    text = (ROOT / page).read_text()
    section = re.split(r"\n##+ ", text.partition(f"# {heading}\n")[2])[0]
    matches = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    assert matches, f"{page} has no {language} under {heading!r}"
    return matches


def link_large_packages(directory):
    """Link them into `directory`, which pip treats as outside its environment and never alters."""
    for package in distributions(path=[sysconfig.get_path("purelib")]):
        if LARGE_PACKAGES.fullmatch(package.name.lower()):
            for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (directory / name).exists():
                    (directory / name).symlink_to(package.locate_file(name))
    return directory


class Site(Stack):
    """`directory` holds the project `mysite`, and its environment in .venv."""

    def __init__(self, directory, linked_directory, *requirements):
        super().__init__(directory)
        self.directory = directory
        excluded = ("DJANGO_SETTINGS_MODULE", "PYTHONPATH", "VIRTUAL_ENV")
        self.environment = {
            name: value for name, value in os.environ.items() if name not in excluded
        }
        self.environment["PATH"] = f"{directory}/.venv/bin{os.pathsep}{os.environ['PATH']}"
        subprocess.run([sys.executable, "-m", "venv", directory / ".venv"], check=True)
        (self.packages,) = directory.glob(".venv/lib/python*/site-packages")
        (self.packages / "linked.pth").write_text(str(linked_directory))
        self.run("pip", "install", "--no-compile", *requirements)

        self.run("sh", "-ec", "django-admin startproject mysite . && django-admin startapp qa")
        self.append_text("qa/models.py", MODELS)
        self.append_text("mysite/settings.py", 'INSTALLED_APPS += ["qa"]')
        self.append_text("mysite/urls.py", URLS)
        self.run("sh", "-ec", "python manage.py makemigrations qa && python manage.py migrate")
        self.run_python(
            "from django.contrib.auth.models import User\n"
            "User.objects.create_superuser('admin', password='secret')"
        )

    def start_process(self, *command):
        log = self.log_directory / f"{len(self.processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=self.log_directory,
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def run(self, *command):
        process = self.start_process(*command)
        assert process.wait(600) == 0, f"{command}\n{process.log.read_text()[-4000:]}"
        return process.log.read_text()

    def run_python(self, code):
        """Run `code` in the project's shell, and return the last line that it prints."""
        return self.run("python", "manage.py", "shell", "-c", code).strip().rpartition("\n")[2]

    def append_text(self, name, text):
        path = Path(self.log_directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f"\n{text}\n")

    def paste_blocks(self, code):
        """Add each block of Python to the file that its first line names."""
        for block in code:
            self.append_text(f"mysite/{re.match(r'# ([a-z_]+.py)', block)[1]}", block)

    def create_question(self, fields):
        """Save a question with two answers, and return its primary key."""
        return int(self.run_python(POST.format(fields=json.dumps(fields))))

    def start_admin_session(self):
        """Serve the site, and log in to it."""
        port = find_free_port()
        self.start_process("python", "manage.py", "runserver", "--noreload", str(port))
        self.wait_until(lambda: is_listening(port))
        client = SiteClient(f"http://127.0.0.1:{port}")
        client.submit_form("/admin/login/", username="admin", password="secret", next="/admin/")
        return client
