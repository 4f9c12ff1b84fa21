"""Compose and look up the names of feature columns."""

from collections.abc import Iterable, Sequence


def add_prefix(prefix: str, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{prefix}_{name}" for name in names)


def get_indices(feature_names: Sequence[str], selected: Iterable[str]) -> list[int]:
    return [feature_names.index(name) for name in selected]
