"""Finds the new and changed threads that sent no signal."""

from collections.abc import Mapping, Sequence

from cqa_insights.forums import get_forum
from cqa_insights.models import ChangeRecord, LedgerThread
from cqa_insights.sync.snapshots import ForumSnapshot
from cqa_insights.utils.bulk import chunked

Stage = LedgerThread.Stage

PAGE_SIZE = 500  # thread keys


def discover_threads(cursor: str) -> str:
    """Add the unknown threads on the forum's page at `cursor` as unread. Return the next cursor."""
    keys, next_cursor = get_forum().list_threads(cursor, PAGE_SIZE)
    known = set(LedgerThread.objects.filter(key__in=keys).values_list("key", flat=True))
    unknown = [LedgerThread(key=key, stage=Stage.UNREAD) for key in keys if key not in known]
    LedgerThread.objects.bulk_create(unknown, ignore_conflicts=True)
    return next_cursor


def detect_changes(keys: Sequence[str]) -> None:
    """Create a change record for each thread in `keys` whose fingerprint has changed."""
    for chunk in chunked(keys, 100):
        recorded = ChangeRecord.objects.filter(thread__in=chunk).values("thread")
        threads = LedgerThread.objects.filter(key__in=chunk).exclude(stage=Stage.UNREAD)
        threads = threads.exclude(key__in=recorded)
        if fingerprints := dict(threads.values_list("key", "fingerprint")):
            changed = _find_changed_threads(fingerprints)
            ChangeRecord.objects.bulk_create(ChangeRecord(thread=key) for key in changed)


def _find_changed_threads(fingerprints: Mapping[str, str]) -> list[str]:
    """Return the threads that differ from `fingerprints`.

    An unreadable thread counts as changed, so that its refresh fails and records the error.
    """
    try:
        snapshot = ForumSnapshot(fingerprints)
    except Exception:
        if len(fingerprints) == 1:
            return list(fingerprints)
        return [key for key, value in fingerprints.items() if _find_changed_threads({key: value})]
    return [
        key for key, value in fingerprints.items() if snapshot.compute_fingerprint(key) != value
    ]
