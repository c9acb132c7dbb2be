"""The model file: a signature, a version, JSON, raw arrays and a checksum.

docs/model-format.md describes it, and what must be done before anything that is stored changes.
"""

import hashlib
import json
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from obverse.atomic import replacing
from obverse.errors import ModelFileError
from obverse.model.packing import ArrayReader, ArrayWriter
from obverse.model.plain import UnknownPartError, from_plain, to_plain

Stored = TypeVar("Stored")

VERSION = 1
SIGNATURE = b"\x89obverse"
_PREAMBLE = struct.Struct("<8sIQ")  # the signature, the version, and the length of the JSON
_CHECKSUM_BYTES = 32
_SIGNS_OF_DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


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


def read_file(
    kind: type[Stored], path: str | os.PathLike[str], check: Callable[[Stored], None]
) -> Stored:
    """`check` raises a ValueError if what was read does not hold together."""
    text, data = _verified(path)
    try:
        contents: dict[str, Any] = json.loads(str(text, "utf-8", "surrogatepass"))
        with np.errstate(all="ignore"):
            model = from_plain(kind, contents["model"], ArrayReader(contents["arrays"], data).get)
            check(model)
    except UnknownPartError as error:
        raise ModelFileError(
            f"{path} holds {error}, which this obverse does not know. It is from a newer "
            "release, or is damaged: upgrade obverse."
        ) from None
    except _SIGNS_OF_DAMAGE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise _damaged(path, reason) from error
    return model


def _verified(path: str | os.PathLike[str]) -> tuple[memoryview, memoryview]:
    """The JSON and the arrays' bytes of a whole file, in a version that can be read."""
    with Path(path).open("rb") as stream:
        preamble = stream.read(_PREAMBLE.size)
        if not preamble or not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
            raise ModelFileError(f"{path} is not an obverse model. `obverse train` makes one.")
        rest = memoryview(stream.read())
    if len(rest) < _CHECKSUM_BYTES:
        raise _damaged(path, "it was cut short")
    _, version, length = _PREAMBLE.unpack(preamble)
    body, checksum = rest[:-_CHECKSUM_BYTES], hashlib.sha256(preamble)
    checksum.update(body)
    whole = checksum.digest() == rest[-_CHECKSUM_BYTES:]
    if version > VERSION:
        raise ModelFileError(
            f"{path} is in model format {version}, from a newer obverse"
            f"{'' if whole else ', or is damaged'}. This reads format {VERSION}: upgrade it."
        )
    if not whole or version < 1:
        raise _damaged(path, "it was cut short or altered")
    return body[:length], body[length:]


def _damaged(path: str | os.PathLike[str], reason: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged: {reason[:200].rstrip('.')}. Restore it from a copy, or train it again."
    )
