"""Files as a stream of typed chunks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from obverse.arrays import Indices
from obverse.tables.names import resolve_name
from obverse.tables.options import ReadOptions
from obverse.tables.schema import Column, Schema

_TYPES = {"number": pa.float64(), "string": pa.large_string()}


@dataclass(frozen=True)
class Chunk:
    table: pa.Table
    labels: pa.Array | None
    kept: pa.Table
    source: str
    rows: Indices


class Files:
    def __init__(self, paths: Sequence[str | Path], options: ReadOptions = ReadOptions()) -> None:  # noqa: B008
        self.paths, self.options = [Path(path) for path in paths], options
        self.name = ", ".join(map(str, paths))
        self.size = sum(path.stat().st_size for path in self.paths)

    def split(self) -> list["Files"]:
        return [Files([path], self.options) for path in self.paths]

    def decide(self, target: str | None, kinds: Mapping[str, str] = {}) -> Schema:
        table = _load(self.paths[0])
        names = table.column_names
        target = target and resolve_name(target, names, self.name)
        given = {resolve_name(name, names, self.name): kind for name, kind in kinds.items()}
        numeric = (pa.int64(), pa.float64(), pa.null())
        found = {f.name: "number" if f.type in numeric else "string" for f in table.schema} | given
        columns = (Column(n, k) for n, k in found.items() if n != target and k != "ignore")
        return Schema(tuple(columns), target, layout=tuple(names))

    def chunks(
        self, schema: Schema, *, labelled: bool, keep: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        for path in self.paths:
            raw = _load(path).combine_chunks()
            cells = {c.name: raw[c.name].cast(_TYPES[c.kind], safe=False) for c in schema.columns}
            labels = raw[schema.target].cast(pa.large_string()).chunk(0) if labelled else None
            rows = np.arange(1, len(raw) + 1)
            yield Chunk(pa.table(cells), labels, raw.select(keep), str(path), rows)


def _load(path: Path) -> pa.Table:
    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        return ParquetFile(path).read()
    return pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(null_values=[""], strings_can_be_null=True),
    )


def read(path: str | Path, target: str | None = None, **options: Any) -> pa.Table:
    files = Files([path], ReadOptions(**options))
    return next(files.chunks(files.decide(None), labelled=False)).table
