"""Every family, by the name that users give it."""

from typing import Any

from obverse.families import (
    bernoulli,
    categorical,
    exponential,
    gaussian,
    kde,
    multinomial,
    poisson,
    text,
)
from obverse.families.family import Family

_ALL: tuple[type[Family[Any]], ...] = (
    gaussian.SharedGaussian,
    gaussian.Gaussian,
    bernoulli.Bernoulli,
    poisson.Poisson,
    exponential.Exponential,
    multinomial.Multinomial,
    categorical.Categorical,
    text.Text,
    kde.KernelDensity,
)
FAMILIES = {family.name: family for family in _ALL}
