"""Streams the rows of a dump's XML files, from a directory or a .7z archive."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NoReturn
from xml.parsers import expat

from cqa_insights.history import lines
from cqa_insights.history.lines import MAX_LINE_LENGTH, HistoryError

TABLES = ("posts", "posthistory", "votes", "comments", "postlinks")
INSTALL_COMMAND = 'pip install "django-cqa-insights[dumps]"'

# XML forbids control characters, but published dumps have them.
_CONTROL = re.compile(r"&#x0*(?:[0-8BCEF]|1[0-9A-F]);|[\0-\x08\x0b\x0c\x0e-\x1f]", re.IGNORECASE)


class Row(dict[str, str]):
    """The attributes of one <row>. Reading a missing or malformed one raises `HistoryError`."""

    __slots__ = ("file", "line")

    def __init__(self, attributes: dict[str, str], file: str, line: int) -> None:
        super().__init__(attributes)
        self.file, self.line = file, line

    def __missing__(self, name: str) -> NoReturn:
        self.raise_error(f"the row has no {name}")

    def raise_error(self, cause: str) -> NoReturn:
        raise HistoryError(self.file, self.line, cause) from None

    def get_time(self, name: str = "CreationDate") -> datetime:
        try:
            at = datetime.fromisoformat(self[name])
        except ValueError:
            self.raise_error(f"{name} is not a time: {self[name][:80]!r}")
        if at.year not in lines.VALID_YEARS:
            post = self.get("PostId") or self.get("Id", "")
            self.raise_error(f"{name} {lines.describe_out_of_range(at, post)}")
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)

    def get_integer(self, name: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,12}", self[name]):
            self.raise_error(f"{name} is not an integer: {self[name][:80]!r}")
        return int(self[name])


@dataclass(frozen=True)
class Dump:
    files: dict[str, tuple[Path, str]]  # each table's path, and its name in error messages

    def read_rows(self, table: str) -> Iterator[Row]:
        """Yield the rows of `table`, or nothing if the dump lacks it."""
        if table not in self.files:
            return
        path, name = self.files[table]
        parser, rows, pending_length = expat.ParserCreate(), list[Row](), 0

        def handle_element(tag: str, attributes: dict[str, str]) -> None:
            if tag == "row":
                rows.append(Row(attributes, name, parser.CurrentLineNumber))

        def reject_doctype(*_: object) -> None:
            raise HistoryError(name, parser.CurrentLineNumber, "a dump must not have a DOCTYPE")

        parser.StartElementHandler, parser.StartDoctypeDeclHandler = handle_element, reject_doctype
        try:
            for line_number, line in lines.read_numbered_lines(path, name):
                parser.Parse(_CONTROL.sub(" ", line))
                pending_length = 0 if rows else pending_length + len(line)
                if pending_length > MAX_LINE_LENGTH:
                    cause = f"no row ends within the limit of {MAX_LINE_LENGTH:,} characters"
                    raise HistoryError(name, line_number, cause)
                yield from rows
                rows.clear()
            parser.Parse("", True)
        except expat.ExpatError as error:
            cause = f"the XML is corrupt or truncated: {expat.ErrorString(error.code)}"
            raise HistoryError(name, error.lineno, cause) from None
        yield from rows


def is_dump(path: Path) -> bool:
    if path.suffix.lower() in (".xml", ".zip"):
        cause = "give the dump's .7z archive, or the directory of its XML files"
        raise HistoryError(path, None, cause)
    return path.is_dir() or path.suffix.lower() == ".7z"


@contextmanager
def open_dump(path: Path) -> Iterator[Dump]:
    if path.is_dir():
        files = [*path.glob("*")]
        if not any(file.name.lower() == "posts.xml" for file in files):
            files = [*path.glob("*/*")]  # some archivers extract into a subdirectory
        names = _find_tables(path, (file.as_posix() for file in files))
        yield Dump({table: (Path(name), name) for table, name in names.items()})
    else:
        with TemporaryDirectory(prefix="cqa-dump-") as directory:
            yield _extract_archive(path, Path(directory))


def _get_table_name(name: str) -> str:
    file = PurePosixPath(name.lower())
    return file.stem if file.suffix == ".xml" and file.stem in TABLES else ""


def _find_tables(dump: Path, names: Iterable[str]) -> dict[str, str]:
    tables: dict[str, str] = {}
    for name in sorted(filter(_get_table_name, names)):
        if (table := _get_table_name(name)) in tables:
            cause = f"it contains more than one dump: {tables[table]} and {name}"
            raise HistoryError(dump, None, cause)
        tables[table] = name
    if "posts" not in tables:
        raise HistoryError(dump, None, "it has no Posts.xml, so it is not a Stack Exchange dump")
    return tables


def _extract_archive(path: Path, directory: Path) -> Dump:
    """Extract the tables under fixed names, so that no name in the archive becomes a path."""
    try:
        import py7zr
    except ImportError:
        cause = f"a .7z archive needs py7zr: run {INSTALL_COMMAND}, or give the extracted directory"
        raise HistoryError(path, None, cause) from None

    class TableWriterFactory(py7zr.WriterFactory):
        def create(self, filename: str) -> py7zr.Py7zIO:
            return stack.enter_context((directory / _get_table_name(filename)).open("w+b"))  # type: ignore[return-value]

    try:
        with ExitStack() as stack:
            archive = stack.enter_context(py7zr.SevenZipFile(stack.enter_context(path.open("rb"))))
            if archive.needs_password():
                raise HistoryError(path, None, "the archive needs a password; extract it first")
            members = archive.list()
            uncompressed_size = sum(member.uncompressed for member in members)
            lines.check_size(path, path.stat().st_size, uncompressed_size)
            names = _find_tables(path, (member.filename for member in members))
            archive.extract(targets=list(names.values()), factory=TableWriterFactory())
    except HistoryError:
        raise
    except Exception as error:  # py7zr propagates any exception of its parsers and codecs
        cause = getattr(error, "strerror", None) or f"not a valid 7z archive: {error!r:.200}"
        raise HistoryError(path, None, cause) from None
    return Dump({table: (directory / table, f"{path}:{name}") for table, name in names.items()})
