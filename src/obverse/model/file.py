"""The model file: a signature, a version, JSON, raw arrays and a checksum."""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from obverse.atomic import replacing
from obverse.errors import ModelFileError
from obverse.model.packing import ArrayReader, ArrayWriter
from obverse.model.plain import from_plain, to_plain

Stored = TypeVar("Stored")

VERSION = 1
SIGNATURE = b"\x89obverse"
_PREAMBLE = struct.Struct("<8sIQ")  # the signature, the version, and the length of the JSON
_CHECKSUM_BYTES = 32


def write_file(model: object, path: str | os.PathLike[str]) -> None:
    checksum = hashlib.sha256()
    with replacing(path) as stream:
        for section in _sections(model):
            checksum.update(section)
            stream.write(section)
        stream.write(checksum.digest())


def file_size(model: object) -> int:
    """How many bytes `write_file` would write."""
    return sum(map(len, _sections(model))) + _CHECKSUM_BYTES


def _sections(model: object) -> Iterator[bytes | memoryview]:
    arrays = ArrayWriter()
    contents = {"model": to_plain(model, arrays.add), "arrays": arrays.index}
    header = json.dumps(contents, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    text = header.encode(errors="surrogatepass")
    yield _PREAMBLE.pack(SIGNATURE, VERSION, len(text))
    yield text
    yield from arrays.sections


def read_file(kind: type[Stored], path: str | os.PathLike[str]) -> Stored:
    with Path(path).open("rb") as stream:
        preamble = stream.read(_PREAMBLE.size)
        if not preamble or not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
            raise ModelFileError(f"{path} is not an obverse model. `obverse train` makes one.")
        rest = memoryview(stream.read())
    body, checksum = rest[:-_CHECKSUM_BYTES], hashlib.sha256(preamble)
    checksum.update(body)
    whole = checksum.digest() == rest[-_CHECKSUM_BYTES:]
    try:
        _, version, length = _PREAMBLE.unpack(preamble)
        if version > VERSION:
            raise ModelFileError(
                f"{path} is in model format {version}, from a newer obverse"
                f"{'' if whole else ', or is damaged'}. This reads format {VERSION}: upgrade it."
            )
        if not whole:
            raise ValueError("it was cut short or altered")
        contents: dict[str, Any] = json.loads(bytes(body[:length]).decode(errors="surrogatepass"))
        return from_plain(
            kind, contents["model"], ArrayReader(contents["arrays"], body[length:]).get
        )
    except ModelFileError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        RecursionError,
        struct.error,
    ) as error:
        raise ModelFileError(
            f"{path} is damaged: {str(error)[:200]}. Restore it from a copy, or train it again."
        ) from error
