"""Where bytes come from: files, globs, folders and pipes, compressed or not."""

import glob
import io
import lzma
import os
import re
import select
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import unquote

import pyarrow as pa

from obverse.errors import DataError, near_miss
from obverse.parallel.threads import in_parallel
from obverse.tables import limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK\x03\x04",
}
_PACKED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip")
_NEEDS_SEEKING = re.compile(b"|".join([*_COMPRESSIONS.values(), rb"PAR1", rb"\xd0\xcf\x11\xe0"]))
_TEXT_PART = re.compile(r"(part[-._]|data_)[0-9].*\.(csv|tsv|jsonl?)(\.gz|\.zst)?")
_USUAL_RATIO = 5  # of text to its compressed size
_PIPE_PAUSE = 0.005  # seconds that a writer who filled the pipe gets to fill it again
_PATIENCE = 0.25  # seconds of silence after which a writer is taken to wait for an answer


class Source:
    """One input. A pipe is `live`: read once, as it arrives, unless it is spooled to disk."""

    def __init__(self, path: str | Path, chunk_bytes: int, is_part: bool = False) -> None:
        self.chunk_bytes, self.is_part = chunk_bytes, is_part  # of a folder, or of several files
        self.name = "standard input" if str(path) == "-" else str(path)
        self.path = Path(path) if str(path) == "-" else Path(path).absolute()
        self.live = str(path) == "-" or not (self.path.is_file() or self.path.is_dir())
        suffixes = [s.lower() for s in self.path.suffixes if s.lower() not in _PACKED_SUFFIXES]
        self.suffix = suffixes[-1][1:] if suffixes else ""
        self._pipe = self._read_pipe() if self.live else iter(())
        self._arrived: list[bytes] = []  # taken from the pipe by `head`, and not yet read
        self._stream: IO[bytes] | None = None  # the pipe, while it is open
        self._tail = b"\n"  # the last bytes from it

    def __getstate__(self) -> dict[str, Any]:
        self.spool()
        return self.__dict__

    @property
    def size(self) -> int:
        """Roughly how many bytes there are once unpacked."""
        self.spool()
        if self.path.is_dir():
            return sum(path.stat().st_size for path in documents_in(self.path))
        with self.path.open("rb") as file:
            packed = _NEEDS_SEEKING.match(file.read(16))
        return self.path.stat().st_size * (_USUAL_RATIO if packed else 1)

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive, Spark and pandas keep in the names of folders, as region=north."""
        folders = takewhile(lambda name: "=" in name[1:], reversed(self.path.parent.parts))
        pairs = [map(unquote, name.split("=", 1)) for name in folders][::-1]
        return {key: None if cell == "__HIVE_DEFAULT_PARTITION__" else cell for key, cell in pairs}

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """On threads, unless this is a pipe, whose answers must not wait for further rows."""
        return (map if self.live else in_parallel)(function, items)

    def waits(self, after: bytes = rb"\n") -> bool:
        """Whether the writer of a pipe has fallen silent, and its last bytes match `after`."""
        if self._stream is None or not re.search(after + rb"\Z", self._tail):
            return False
        return _is_readable(self._stream, _PATIENCE) is False

    def spool(self) -> None:
        """Make a pipe readable many times."""
        if self.live:
            folder = tempfile.mkdtemp(prefix="obverse-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with (path := Path(folder, "piped")).open("wb") as file:
                file.writelines(self.blocks())
            self.path, self.live, self._pipe = path, False, iter(())

    def head(self, enough: bytes = rb"\S[^\n]*\n") -> bytes:
        """The first bytes, which are not used up. Of a pipe, as few as match `enough`."""
        while self.live and not re.search(enough, start := b"".join(self._arrived)):
            if len(start) > 1 << 16 or not (block := next(self._pipe, b"")):
                break
            self._arrived.append(block)
        if self.live and not _NEEDS_SEEKING.match(start):
            return start[: 1 << 16]
        with self.open() as stream:
            return stream.read(1 << 16)

    def blocks(self) -> Iterator[bytes]:
        if self.live:
            start, self._arrived = b"".join(self._arrived), []
            yield from filter(None, [start])
            yield from self._pipe
        else:
            with self.open() as stream:
                yield from iter(lambda: stream.read(self.chunk_bytes), b"")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        self.spool()
        with self.path.open("rb") as file, self._unpacked(file) as stream:
            yield stream

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For formats whose index is at their end."""
        with self.open() as stream:
            if isinstance(stream, io.BufferedReader):
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                while block := stream.read(self.chunk_bytes):
                    copy.write(block)
                    if copy.tell() > limits.LARGEST_UNPACKED:
                        raise DataError(
                            f"{self.name} is too large to unpack here. Unpack it first."
                        )
                copy.seek(0)
                yield copy

    def _unpacked(self, file: IO[bytes]) -> Any:
        start = file.read(16)
        file.seek(0)
        packing = next((name for name, mark in _COMPRESSIONS.items() if re.match(mark, start)), "")
        if packing == "zip":
            return self._only_member(file)
        if packing == "xz":
            return lzma.LZMAFile(file)
        return pa.CompressedInputStream(pa.OSFile(str(self.path)), packing) if packing else file

    def _only_member(self, file: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|/\.", name)]
        if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook is a zip file too
            file.seek(0)
            return file
        if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
            raise DataError(f"{self.name} holds several files or has a password. Unpack it first.")
        return archive.open(names[0])

    def _read_pipe(self) -> Iterator[bytes]:
        """Whatever has arrived, in blocks that are large when the writer is fast."""
        is_standard, most = str(self.path) == "-", self.chunk_bytes
        pipe: Any
        with nullcontext(sys.stdin.buffer) if is_standard else self.path.open("rb") as pipe:
            while data := pipe.read1(most):
                block = bytearray(data)
                while (
                    data
                    and len(block) < most
                    and _is_readable(pipe, _PIPE_PAUSE if len(data) >= 4096 else 0)
                ):
                    block += (data := pipe.read1(1 << 20))
                self._stream, self._tail = pipe, (self._tail + block[-80:])[-80:]
                yield bytes(block)
                if not data:
                    break
            self._stream = None


def _is_readable(pipe: IO[bytes], within: float) -> bool | None:
    try:
        return bool(select.select([pipe], [], [], within)[0])
    except (OSError, ValueError):  # Windows cannot ask this of a pipe
        return None


def is_clutter(name: str) -> bool:
    """Whether a file is one that a system or an editor leaves beside people's own."""
    return name.startswith((".", "~$")) or name.lower() in ("thumbs.db", "desktop.ini", "__macosx")


def documents_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        paths = (Path(parent, name) for name in sorted(files) if not is_clutter(name))
        yield from filter(Path.is_file, paths)


def find_sources(paths: Sequence[str | Path], chunk_bytes: int) -> list[Source]:
    if not paths:
        raise DataError("No data was given. Name a file, or - for standard input.")
    found = [one for path in paths for one in _expand(str(path))]
    are_parts = len(found) > 1 or Path(found[0]).name != Path(paths[0]).name
    return [Source(one, chunk_bytes, are_parts) for one in found]


def _table_parts(folder: Path) -> list[Path]:
    """The files of a table that an engine wrote. It starts the names of its own notes with _."""
    entries = [path for path in sorted(folder.glob("[!_]*")) if not is_clutter(path.name)]
    partitions = [path for path in entries if "=" in path.name and path.is_dir()]
    files = sorted(set(entries) - set(partitions))
    if not all(_TEXT_PART.fullmatch(path.name) for path in files):
        files = list(filter(_is_parquet, files))
    return files + [part for path in partitions for part in _table_parts(path)]


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".parquet" or file.read(5) == b"PAR1\x15"


def _expand(typed: str) -> Sequence[str | Path]:
    path = Path(os.path.expanduser(typed))  # noqa: PTH111  Path's raises for an unknown user
    if typed == "-":
        return [typed]
    if os.path.isdir(path):  # noqa: PTH112  Path's raises for a name that is too long
        return _table_parts(path) or [path]
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207  it may be absolute
    found = [part for match in map(Path, matches) for part in _table_parts(match) or [match]]
    tables = {
        up for part in found if part.name[:1] != "_" and _is_parquet(part) for up in part.parents
    }
    if found := [
        part
        for part in dict.fromkeys(found)
        if not (is_clutter(part.name) or (part.name[:1] == "_" and part.parent in tables))
    ]:
        return found
    beside = [entry.name for entry in path.parent.glob("*")][:1000]
    raise DataError(f"There is no file {typed}. {near_miss(path.name, beside)}".strip())
