"""Record a version 1 database, and the output that version 1 gives for it.

This script imports the code of commit 238d1d8, so run it in a checkout of that commit:

    DEMO_DIR=$(mktemp -d) python manage.py shell -c "
    import runpy; runpy.run_path('.../record.py', run_name='__main__')"
"""

import base64
import json
import lzma
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from cqa_insights.jobs import sweep, work
from django.apps import apps
from django.core.management import call_command
from django.test import Client, override_settings
from django.utils import timezone

from cqa_insights.models import ReviewItem, ReviewPolicy
from cqa_insights.review import claims, decisions, digest, holds
from example_site.forum.loading import load_forum
from example_site.simulation import simulate
from tests.helpers import answer, ask, key, member, moderator, topic, vote
from tests.review.fixtures import report

ADVERTS = {
    "open": "Best keto pills to lose weight fast",
    "edited": "Cheap replica watches for sale",
    "claimed": "Hire a hacker to recover your bitcoin",
    "approved": "Male enhancement gummies official website",
    "removed": "Airline customer care helpline number",
    "closed": "Online casino bonus, win money today",
    "undone": "Anti aging skin cream free trial",
    "pending": "Buy followers and likes at a discount",
    "withdrawn": "Instant loan offer without a credit check",
    "erased": "Muscle booster supplement reviews",
    "held": "Order CBD oil with free shipping",
}
ROUTES = [
    *(f"queue/?limit=100&state={state}" for state in ReviewItem.State.values),
    "models/",
]


def run_worker():
    sweep.sweep()
    work.repeat(work.step)


def post_advert(name):
    title = ADVERTS[name]
    body = f"{title}! Order now for amazing results, visit http://{name}-offer.example/buy today."
    return ask(title, by=f"{name}-seller", body=body)


def edit_body(post, body):
    post.body = body
    post.save()


def populate():
    call_command("migrate", verbosity=0)
    load_forum(simulate(questions=250, days=200))
    call_command("cqa_backfill")
    call_command("cqa_train")
    ReviewPolicy.objects.update_or_create(
        defaults={"sample_percent": 0, "exempt_topics": ["meta"], "hold_hours": 12}
    )
    user = moderator()
    digest.subscribe(user, "https://forum.example/moderate/")

    posts = {name: post_advert(name) for name in ADVERTS if name != "held"}
    posts["reported"] = ask("Wieso geht mein Brot 🍞 nicht auf?")
    posts["private"] = ask("Which flour do we order?", topic=topic("staff", is_private=True))
    posts["answer"] = answer(posts["reported"], "Call 555-0100 and I will explain.")
    vote(posts["answer"])
    run_worker()
    items = {name: ReviewItem.objects.filter(post=key(p)).first() for name, p in posts.items()}

    for name, action in [
        ("approved", "approve"),
        ("removed", "remove"),
        ("closed", "close"),
        ("undone", "remove"),
        ("pending", "delete"),
    ]:
        outcome = decisions.decide(user, {items[name].pk: items[name].revision}, action, "Spam")
        assert outcome.done, outcome
    assert decisions.undo(user, [items["undone"].pk]).done
    assert claims.claim(user, [items["claimed"].pk]).done
    edit_body(posts["edited"], f"{posts['edited'].body} Limited stock, so hurry.")
    edit_body(posts["answer"], "Let it prove for longer.")
    posts["withdrawn"].deleted_at = timezone.now()
    posts["withdrawn"].deleted_by = posts["withdrawn"].author
    posts["withdrawn"].save()
    member("erased-seller").delete()
    report(posts["reported"])
    ReviewPolicy.objects.update(hold=True)
    posts["held"] = post_advert("held")
    with mock.patch.object(holds, "is_offered", return_value=True):
        run_worker()
    assert ReviewItem.objects.get(post=key(posts["held"])).held_until
    posts["unscored"] = ask("How long does rye bread keep?")
    return user, posts


def encode_value(value):
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def write_json(name, data):
    content = json.dumps(data, default=encode_value).encode()
    Path(__file__).with_name(name).write_bytes(lzma.compress(content))


def record():
    user, posts = populate()
    client = Client()
    client.force_login(user)
    with TemporaryDirectory() as directory:
        call_command("cqa_export", path := Path(directory, "history.jsonl"))
        history = [json.loads(line) for line in path.read_text().splitlines()]
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label in ("cqa_insights", "forum") or model._meta.label == "auth.User"
    ]
    write_json("rows.json.xz", {m._meta.label: list(m._base_manager.values()) for m in models})
    output = {
        "recorded_at": timezone.now(),
        "posts": {name: key(post) for name, post in posts.items()},
        "api": {route: client.get(f"/cqa/api/{route}").json() for route in ROUTES},
        "history": history,
    }
    write_json("output.json.xz", output)


if __name__ == "__main__":
    insights = {"FORUM": "tests.review.fixtures.FullForum", "THREADS": 1}
    with override_settings(CQA_INSIGHTS=insights, ALLOWED_HOSTS=["*"]):
        record()
