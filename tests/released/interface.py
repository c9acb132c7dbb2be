"""The public names, arguments and flags, as lines that a later release may add to but not drop."""

import dataclasses
import inspect
from typing import get_args, get_type_hints

from typer.main import get_command

import obverse
from obverse.analysis.result import Result
from obverse.cli.main import app

PREDICTIONS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "needs_review")
FITTED = (*PREDICTIONS, "save", "classes_", "coef_", "intercept_", "terms_")
OF_MODELS = ("with_class_prior", "estimate_class_prior", "class_prior", "boundary")
MEMBERS = {
    "Model": (*FITTED, *OF_MODELS, "method", "settings"),
    "Classifier": (*FITTED, "fit", "partial_fit"),
    "NaiveBayes": (*FITTED, "fit", "partial_fit"),
    "LogisticRegression": (*FITTED, "fit", "partial_fit", "n_iter_", "losses_"),
}


def interface():
    return [*library(), *commands(), *results()]


def library():
    for name in obverse.__all__:
        thing = getattr(obverse, name)
        is_called = name != "Model" and not name.startswith("Obverse")
        yield from described(name, thing if is_called else None)
        for member in MEMBERS.get(name, ()):
            if hasattr(thing, member) or member in thing.__dataclass_fields__:
                yield from described(f"{name}.{member}", getattr(thing, member, None))


def described(name, thing):
    yield name
    parameters = inspect.signature(thing).parameters.values() if callable(thing) else ()
    for place, one in enumerate(one for one in parameters if one.name != "self"):
        yield f"{name}({one.name}{'' if one.default is one.empty else f'={one.default!r}'})"
        if one.kind is one.POSITIONAL_OR_KEYWORD:
            yield f"{name}({one.name}) is argument {place + 1}"


def commands():
    group = get_command(app)
    for name, command in {"": group, **group.commands}.items():
        yield (line := f"obverse {name}".strip())
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for one in command.params:
            flags = [*one.opts, *one.secondary_opts]
            names = [f"argument {arguments.index(one) + 1}"] if one in arguments else flags
            shape = " VALUE" * (one not in arguments and not one.is_flag)
            shape += "..." * (one.multiple or one.nargs < 0)
            default = "required" if one.required else f"default {one.default}"
            yield from (f"{line} {flag}{shape} ({default})" for flag in names)


def results():
    """The fields of each result, which are also the keys of `--json`."""
    import obverse.analysis.summary  # noqa: F401  only the commands return it

    return sorted({line for one in Result.__subclasses__() for line in fields(one.__name__, one)})


def fields(path, hint):
    if dataclasses.is_dataclass(hint):
        for name, inner in get_type_hints(hint).items():
            yield f"{path}.{name}"
            yield from fields(f"{path}.{name}", inner)
    for inner in get_args(hint):
        yield from fields(path, inner)
