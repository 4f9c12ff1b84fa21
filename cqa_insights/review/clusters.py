"""Clusters: near-identical posts, and spam with the same author or link host."""

import re
from collections import Counter
from hashlib import blake2b

from django.db.models import Q

from cqa_insights.models import ReviewItem

MAX_CLUSTER_SIZE = 50  # further posts start a new cluster
MAX_CANDIDATES = 500  # the newest pending items, with which a new item is compared
MAX_HOSTS = 3  # of one post's links
MIN_CHARACTERS = 30  # shorter texts can match by coincidence
MAX_CHARACTERS = 1500
MAX_HAMMING_DISTANCE = 13  # of 64 bits; unrelated texts differ in about 32
SPAM_REASONS = frozenset({"spam", "junk"})

HOST_PATTERN = re.compile(
    r"(?:https?://(?:www\.)?|www\.)([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})", re.IGNORECASE
)


def compute_simhash(text: str) -> str:
    """Return the 64-bit SimHash of the letter 5-grams of `text`, or "" if it is too short."""
    letters = "".join(filter(str.isalpha, text.casefold()))[:MAX_CHARACTERS]
    if len(letters) < MIN_CHARACTERS:
        return ""
    ngrams = {letters[start : start + 5] for start in range(len(letters) - 4)}
    hashes = (blake2b(ngram.encode(), digest_size=8).digest() for ngram in ngrams)
    rows = (f"{int.from_bytes(digest):064b}" for digest in hashes)
    columns = zip(*rows, strict=True)
    bits = "".join("01"[2 * column.count("1") > len(ngrams)] for column in columns)
    return f"{int(bits, 2):016x}"


def find_cluster(item: ReviewItem) -> str:
    """Return the cluster of a pending item that is related to `item`, or else a new cluster."""
    pending = ReviewItem.objects.filter(state=ReviewItem.State.OPEN)
    newest = pending.exclude(source=ReviewItem.Source.SAMPLE).order_by("-flagged_at")
    columns = ("cluster", "author", "revision", "simhash", "reasons")
    candidates = list(newest.only(*columns)[:MAX_CANDIDATES])
    sizes = Counter(other.cluster for other in candidates)
    candidates = [other for other in candidates if sizes[other.cluster] < MAX_CLUSTER_SIZE]
    match = next((other for other in candidates if _are_related(item, other)), None)
    return match.cluster if match else _find_cluster_by_host(item, candidates) or item.post


def _find_cluster_by_host(item: ReviewItem, candidates: list[ReviewItem]) -> str | None:
    """Return the cluster of a spam candidate that shares a link host with `item`, if it is spam."""
    hosts = list(dict.fromkeys(HOST_PATTERN.findall(item.full_text)))[:MAX_HOSTS]
    if not (hosts and _is_spam(item)):
        return None
    links = [("text__icontains", prefix + host) for host in hosts for prefix in ("//", "www.")]
    spam = ReviewItem.objects.filter(pk__in=[other.pk for other in candidates if _is_spam(other)])
    return spam.filter(Q(*links, _connector=Q.OR)).values_list("cluster", flat=True).first()


def _are_related(item: ReviewItem, other: ReviewItem) -> bool:
    has_same_author = bool(item.author) and item.author == other.author
    if (has_same_author or item.revision == other.revision) and _is_spam(item) and _is_spam(other):
        return True
    if not (item.simhash and other.simhash):
        return False
    return (int(item.simhash, 16) ^ int(other.simhash, 16)).bit_count() <= MAX_HAMMING_DISTANCE


def _is_spam(item: ReviewItem) -> bool:
    return any(reason["code"] in SPAM_REASONS for reason in item.reasons)
