"""Cache embeddings in an SQLite file, for commands that run without a database."""

import sqlite3
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cqa_insights.history.events import Post
from cqa_insights.history.text import compute_text_key
from cqa_insights.ml.features.embeddings import Embedding
from cqa_insights.ml.pretrained.encoder import Encoder
from cqa_insights.ml.pretrained.names import get_embedding_space

CHUNK_SIZE = 1024


class VectorCache:
    """Return the embeddings of posts when called, and encode only the uncached texts."""

    def __init__(self, encoder: Encoder, directory: Path, *, progress: bool = False) -> None:
        self.encoder, self.progress = encoder, progress
        self._space = get_embedding_space(encoder.name)
        directory.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(directory / "vectors.sqlite3", timeout=600)
        weakref.finalize(self, self._connection.close)
        self._connection.execute(
            "CREATE TABLE IF NOT EXISTS vector (encoder, key, data, PRIMARY KEY (encoder, key))"
        )

    def __call__(self, posts: Sequence[Post]) -> list[Embedding]:
        keys = [compute_text_key(post) for post in posts]
        posts_by_key = dict(zip(keys, posts, strict=True))
        blobs = {key: self._read_blob(key) for key in posts_by_key}
        missing = [key for key, data in blobs.items() if data is None]
        starts = range(0, len(missing), CHUNK_SIZE)
        show_progress = self.progress and len(starts) > 1
        for start in tqdm(starts, "Encoding", unit="k", disable=not show_progress):
            chunk = missing[start : start + CHUNK_SIZE]
            embeddings = self.encoder.encode([posts_by_key[key] for key in chunk])
            blobs.update(zip(chunk, map(np.ndarray.tobytes, embeddings), strict=True))
            rows = [(self._space, key, blobs[key]) for key in chunk]
            with self._connection:
                self._connection.executemany("INSERT OR IGNORE INTO vector VALUES (?, ?, ?)", rows)
        return [np.frombuffer(blobs[key] or b"", np.float16) for key in keys]

    def _read_blob(self, key: str) -> bytes | None:
        query = "SELECT data FROM vector WHERE encoder = ? AND key = ?"
        row = self._connection.execute(query, (self._space, key)).fetchone()
        return row[0] if row else None
