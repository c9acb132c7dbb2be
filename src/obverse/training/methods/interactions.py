"""The pairs that a user names for logistic regression, as products beside the columns' terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.block import Block
from obverse.errors import SettingError, suggestion
from obverse.families.statistics import Families
from obverse.features.encoder import Encoder
from obverse.features.products import Products, Side, sides_named
from obverse.tables.labels import Labelled
from obverse.tables.table import CellNotices, column_name
from obverse.training.data.dataset import Dataset
from obverse.training.monotone import directions
from obverse.training.settings import LogisticSettings

_MOST_TERMS = 1000  # of a pair. Centred products are dense, so each takes 8 bytes a row


def named_products(
    data: Dataset, families: Families, encoder: Encoder, settings: LogisticSettings
) -> list[Products]:
    known = dict.fromkeys(name for family in families for name in family.columns)
    monotone = directions(settings.monotone, settings.positive, data.classes, data.schema)
    pairs: dict[frozenset[str], Products] = {}  # b × a is a × b
    for names in settings.named_pairs:
        for sides in product(*(_sides(column_name(one, known), encoder, known) for one in names)):
            _check(sides, monotone)
            pairs.setdefault(frozenset(one.columns.title(0) for one in sides), Products.of(*sides))
    products = list(pairs.values())
    moments = data.shards.sum(partial(_sums, products)) / data.class_rows.sum()
    by_pair = np.split(moments, np.cumsum([one.width for one in products[:-1]], dtype=int), axis=1)
    return [
        replace(one, means=means.copy(), mean_squares=squares.copy())
        for one, (means, squares) in zip(products, by_pair, strict=True)
    ]


def _sides(name: str, encoder: Encoder, known: dict[str, None]) -> list[Side]:
    if sides := list(sides_named(name, encoder.features)):
        return sides
    if name in known:
        raise SettingError(
            f"interactions names {name!r}, which is no plain number, category or date. "
            f"Try --family {name}=gaussian-shared or --family {name}=categorical."
        )
    raise SettingError(
        f"interactions names {name!r}, which is not learned from. {suggestion(name, known)}"
    )


def _check(sides: Sequence[Side], monotone: dict[str, int]) -> None:
    a, b = (side.columns.name(0) for side in sides)
    if a == b:
        raise SettingError(f"interactions pairs {a!r} with itself. Name two columns.")
    for name, other in (a, b), (b, a):
        if name in monotone:
            raise SettingError(
                f"{name!r} is monotone and in a pair. Its slope then changes with {other!r}, so no "
                "bound on a weight keeps its sign. Leave out one of the two, or use the blend."
            )
    if (width := sides[0].width * sides[1].width) > _MOST_TERMS:
        raise SettingError(
            f"{a!r} and {b!r} would make {width:,} terms, and the limit for a pair is "
            f"{_MOST_TERMS:,}. Join rare levels, or use the blend."
        )


def _sums(products: Sequence[Products], rows: Labelled) -> Floats:
    """Of each term, and of its square."""
    block = Block(tuple(part for one in products for part in one.encode(rows.table, CellNotices())))
    weights = rows.sample_weight[:, None]
    return np.hstack([block.transposed(weights), block.squares().transposed(weights)]).T
