"""Exact nearest-neighbor search over question embeddings."""

import numpy as np
from numpy.typing import NDArray


def find_nearest_neighbors(
    queries: NDArray[np.floating],
    candidates: NDArray[np.floating],
    count: int,
    allowed: NDArray[np.bool_] | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return the indices and cosines of each query's `count` nearest candidates, nearest first.

    `allowed` is a [query, candidate] mask. A masked-out pair gets a cosine of minus infinity.
    """
    cosines = np.asarray(queries, np.float32) @ np.asarray(candidates, np.float32).T
    if allowed is not None:
        cosines[~allowed] = -np.inf
    count = min(count, len(candidates))
    top = np.argpartition(-cosines, count - 1, axis=1)[:, :count] if count else cosines[:, :0]
    indices = top.astype(np.intp)
    order = np.argsort(-np.take_along_axis(cosines, indices, 1), axis=1, kind="stable")
    indices = np.take_along_axis(indices, order, 1)
    return indices, np.take_along_axis(cosines, indices, 1)
