"""Every family, by the name that users give it."""

from pkgutil import resolve_name
from typing import Any

from obverse.families.family import Family

_HOMES = (
    "gaussian:SharedGaussian",
    "gaussian:Gaussian",
    "bernoulli:Bernoulli",
    "poisson:Poisson",
    "exponential:Exponential",
    "gamma:Gamma",
    "multinomial:Multinomial",
    "categorical:Categorical",
    "text:Text",
    "kde:KernelDensity",
    "embedding:Embedding",
)
FAMILIES: dict[str, type[Family[Any]]] = {
    family.name: family for family in (resolve_name(f"obverse.families.{home}") for home in _HOMES)
}
