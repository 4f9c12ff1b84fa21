"""Compare the similar-question search with TF-IDF by recall@5 on duplicate links.

python -m benchmarks.similar [DUMP ...]
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from cqa_insights.evaluation.intervals import estimate_mean
from cqa_insights.evaluation.offline import open_vector_cache
from cqa_insights.evaluation.vector_cache import VectorCache
from cqa_insights.history.events import Question
from cqa_insights.history.reading import read_duplicates, read_history
from cqa_insights.history.text import get_plain_text
from cqa_insights.ml.arrays import Array
from cqa_insights.ml.features.embeddings import get_sentence_embedding
from cqa_insights.ml.neighbors import find_nearest_neighbors
from cqa_insights.ml.pretrained.names import ENGLISH

DUMPS = Path(__file__).parents[2] / "shared" / "dumps"
TOP_K = 5


def find_earlier_duplicates(
    questions: Sequence[Question], links: Sequence[tuple[str, str]]
) -> dict[int, set[int]]:
    """Map each row to the earlier rows linked to it, whichever of the two was closed."""
    rows = {question.id: row for row, question in enumerate(questions)}
    duplicates = defaultdict(set)
    for link in links:
        if all(key in rows for key in link):
            first, second = sorted(rows[key] for key in link)
            if questions[first].at < questions[second].at:
                duplicates[second].add(first)
    return duplicates


def compute_hits(
    questions: Sequence[Question], duplicates: dict[int, set[int]], cache: VectorCache
) -> Array:
    """Return whether the embedding search and TF-IDF each find a duplicate, for each query."""
    queries = list(duplicates)
    times = np.array([question.at.timestamp() for question in questions])
    is_earlier = times < times[queries, None]

    embeddings = np.stack([get_sentence_embedding(vector) for vector in cache(questions)])
    embedding_top, _ = find_nearest_neighbors(embeddings[queries], embeddings, TOP_K, is_earlier)

    # TF-IDF has an advantage: its IDF is fitted on the whole dump.
    texts = [get_plain_text(question).full for question in questions]
    terms = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    cosines = np.where(is_earlier, (terms[queries] @ terms.T).toarray(), -np.inf)
    tfidf_top = np.argsort(-cosines, axis=1, kind="stable")[:, :TOP_K]
    return np.array(
        [
            [bool(duplicates[query].intersection(top)) for top in tops]
            for query, *tops in zip(queries, embedding_top, tfidf_top, strict=True)
        ]
    )


def main(dumps: Sequence[Path]) -> int:
    cache, hits = open_vector_cache(ENGLISH, progress=True), {}
    for dump in dumps:
        questions = [event for event in read_history(dump) if isinstance(event, Question)]
        if duplicates := find_earlier_duplicates(questions, read_duplicates(dump)):
            hits[dump.stem] = compute_hits(questions, duplicates, cache)
    if not hits:
        sys.exit("No dump has duplicate links.")
    hits["all"] = pooled = np.concatenate(list(hits.values()))
    print(f"{'dump':22}{'duplicates':>10}{'ours':>8}{'TF-IDF':>8}")
    for name, rows in hits.items():
        print(f"{name:22}{len(rows):10}{rows[:, 0].mean():8.3f}{rows[:, 1].mean():8.3f}")
    difference = estimate_mean(pooled[:, 0].astype(float) - pooled[:, 1])
    print(f"Lead in recall@{TOP_K}, with its 95% interval: {difference:+.3f}")
    return int(difference.value <= 0)


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]] or sorted(DUMPS.glob("*.7z"))))
