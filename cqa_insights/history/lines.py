"""Reads text files line by line, with encoding detection and size limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, cast

MIB = 2**20
MAX_LINE_LENGTH = 16 * MIB  # characters
MAX_UNCOMPRESSED_SIZE = 8192 * MIB
# Forum text has a compression ratio between 3 and 20.
MAX_COMPRESSION_RATIO, RATIO_CHECK_MIN_SIZE = 100, 32 * MIB
VALID_YEARS = range(1900, 3000)

_UNDECODED = re.compile("[\udc80-\udcff]")


class HistoryError(Exception):
    """A history cannot be read. The message names the file, the line and the cause."""

    def __init__(self, file: Path | str, line: int | None, cause: str) -> None:
        super().__init__(str(file), line, cause)
        self.file, self.line, self.cause = str(file), line, cause

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.cause}"


def describe_out_of_range(at: datetime, post: str) -> str:
    """Describe a time whose year is not in `VALID_YEARS`, and name its `post` if there is one."""
    post_suffix = f" of post {post[:80]!r}" if post else ""
    years = f"{VALID_YEARS[0]} and {VALID_YEARS[-1]}"
    return f"{at.isoformat()}{post_suffix} is not between the years {years}"


def check_size(file: Path | str, compressed_size: int, uncompressed_size: int) -> None:
    """Raise `HistoryError` if `file` exceeds the limit on size or on compression ratio."""
    if uncompressed_size > MAX_UNCOMPRESSED_SIZE:
        cause = f"it is over the limit of {MAX_UNCOMPRESSED_SIZE // MIB:,} MiB"
        raise HistoryError(file, None, cause)
    if uncompressed_size > max(RATIO_CHECK_MIN_SIZE, MAX_COMPRESSION_RATIO * compressed_size):
        cause = f"it decompresses to over {MAX_COMPRESSION_RATIO} times its size"
        raise HistoryError(file, None, f"{cause}; if it is valid, decompress it first")


def read_numbered_lines(path: Path, display_name: str = "") -> Iterator[tuple[int, str]]:
    """Yield the lines of a UTF-8 or UTF-16 file, gzipped or not, with numbers from 1."""
    name, number = display_name or path, 0
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            size = path.stat().st_size
            check_size(name, size, size)
            is_gzipped = file.peek().startswith(b"\x1f\x8b")
            stream = stack.enter_context(gzip.GzipFile(fileobj=file)) if is_gzipped else file
            is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            encoding = "utf-16" if is_utf16 else "utf-8-sig"
            text = io.TextIOWrapper(cast(BinaryIO, stream), encoding, "surrogateescape")
            stack.enter_context(text)
            uncompressed_size = 0
            while line := text.readline(MAX_LINE_LENGTH + 1):
                number += 1
                uncompressed_size += max(len(line), 32)  # blank lines count too
                if len(line) > MAX_LINE_LENGTH:
                    cause = f"the line is over the limit of {MAX_LINE_LENGTH:,} characters"
                    raise HistoryError(name, number, cause)
                if not line.isascii() and _UNDECODED.search(line):
                    raise HistoryError(name, number, "the text is not UTF-8; save it as UTF-8")
                if is_gzipped:
                    check_size(name, size, uncompressed_size)
                yield number, line
    except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
        raise HistoryError(name, number + 1, f"the file is corrupt or truncated: {error}") from None
    except OSError as error:
        raise HistoryError(name, None, error.strerror or str(error)) from None
