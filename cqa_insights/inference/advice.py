"""Computes suggestions and similar questions for drafts."""

import logging

from cqa_insights.history.events import Question
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.inference.serving import load_live_model
from cqa_insights.inference.similar import find_similar_questions
from cqa_insights.ml.features.style import is_short, is_shouting
from cqa_insights.models import Draft

logger = logging.getLogger(__name__)

BATCH_SIZE = 20
NEIGHBOUR_COUNT = 30  # more than are displayed, since some may be invisible to the author
MIN_TITLE_BYTES = 20  # bytes, since denser scripts use more bytes for each character
MAX_PARAGRAPH_LENGTH = 1200  # characters


def process_drafts() -> None:
    """Delete the expired drafts, and store the advice for one batch of pending drafts."""
    Draft.objects.expired().delete()
    for draft in Draft.objects.filter(ready=False).order_by("sent_at")[:BATCH_SIZE]:
        row = Draft.objects.filter(pk=draft.pk)
        try:
            row.update(ready=True, title="", body="", **_compute_advice(draft))
        except Exception:
            logger.exception("Computing the advice for a draft failed.")
            row.delete()


def _compute_advice(draft: Draft) -> dict[str, object]:
    # The empty id keeps its embedding from being stored.
    question = Question(
        at=draft.sent_at, id="", title=draft.title, body=draft.body, format="markdown"
    )
    [similar] = find_similar_questions([question], load_live_model().sources, NEIGHBOUR_COUNT)
    return {"suggestions": get_suggestions(get_plain_text(question)), "similar": similar}


def get_suggestions(text: PlainText) -> list[str]:
    """Return the codes of the rules that `text` fails. The removal model would leak the risk."""
    checks = {
        "title": len(text.title.encode()) < MIN_TITLE_BYTES,
        "short": is_short(text),
        "shouting": is_shouting(text),
        "paragraphs": any(len(line) > MAX_PARAGRAPH_LENGTH for line in text.body.splitlines()),
    }
    return [code for code, has_failed in checks.items() if has_failed]
