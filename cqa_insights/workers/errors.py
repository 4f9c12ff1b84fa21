"""Defers errors, so that one failing step does not stop the others."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collect_error(errors: list[Exception]) -> Iterator[None]:
    """Append the block's exception to `errors` instead of raising it."""
    try:
        yield
    except Exception as error:
        errors.append(error)
