"""The one way from a Dataset to a Model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from obverse.blocks.threads import limit_threads
from obverse.families.choice import choose_families
from obverse.families.statistics import Families
from obverse.model.model import Model
from obverse.tables.frame import Frame
from obverse.tables.schema import Schema
from obverse.training.dataset import Dataset
from obverse.training.decisions import decide
from obverse.training.logistic import fit_logistic
from obverse.training.naive_bayes import fit_naive_bayes
from obverse.training.settings import Settings

_FITS: dict[str, Callable[[Dataset, Families, Any], Model]] = {
    "nb": fit_naive_bayes,
    "lr": fit_logistic,
}


def train(data: Dataset, settings: Settings) -> Model:
    data.require_classes()
    with limit_threads(settings.n_jobs):
        families = choose_families(data.sample.table, settings.family, settings.defaults())
        data = replace(data, schema=_needed(data, families)).weighted(settings.class_weight)
        if settings.embed:
            from obverse.training.embedding import with_embeddings

            data, families = with_embeddings(data, families, settings)
        model = _FITS[settings.method](data, families, settings)
        return decide(model, data, settings, None)


def _needed(data: Dataset, families: Families) -> Schema:
    """A column that was left out need not be there at prediction."""
    if not isinstance(data.sample.table, Frame):
        return data.schema
    used = {name for family in families for name in family.columns}
    return replace(data.schema, columns=tuple(c for c in data.schema.columns if c.name in used))
