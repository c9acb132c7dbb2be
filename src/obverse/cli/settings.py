"""The library's settings as options. One that is not given keeps the library's default."""

from typing import Annotated, Any

from typer import Option

from obverse.cli.options import Threads, numbers_by_class, pairs
from obverse.errors import SettingError

Number = float | None
Whole = int | None
Word = str | None
Words = list[str] | None


def setting_options(
    class_weight: Annotated[
        Words, Option(metavar="balanced|CLASS=N", help="Make some classes weigh more.")
    ] = None,
    positive: Annotated[Word, Option(metavar="CLASS", help="The class that is a hit.")] = None,
    precision: Annotated[
        Number, Option(metavar="SHARE", help="Answer only where this share will be right.")
    ] = None,
    cost: Annotated[
        Words,
        Option(
            metavar="MISTAKE=N", help="miss=N, false-alarm=N, or TRUTH:ANSWER=N. Others cost 1."
        ),
    ] = None,
    embed: Annotated[
        Word,
        Option(metavar="MODEL", help="Add sentence embeddings: a Hugging Face name or folder."),
    ] = None,
    max_size: Annotated[Word, Option(metavar="SIZE", help="Prune the model, as to 5MB.")] = None,
    memory: Annotated[
        Word, Option(metavar="SIZE", help="Stream from disk to stay within this, such as 1GB.")
    ] = None,
    n_jobs: Threads = None,
    seed: Annotated[Whole, Option(help="Seeds the held-out folds.", show_default="0")] = None,
    ngrams: Annotated[
        Whole, Option(help="nb, lr: the longest run of words.", show_default="1")
    ] = None,
    char_ngrams: Annotated[Whole, Option(help="nb, lr: add runs of this many characters.")] = None,
    binary: Annotated[bool, Option("--binary", help="nb, lr: count a term once a text.")] = False,
    min_count: Annotated[Whole, Option(help="nb, lr: drop rarer terms.", show_default="1")] = None,
    alpha: Annotated[Number, Option(help="nb: added to every count.", show_default="1.0")] = None,
    prior_rows: Annotated[
        Number, Option(help="nb: average rows added to every class.", show_default="0")
    ] = None,
    class_prior: Annotated[
        Words, Option(metavar="CLASS=SHARE", help="nb: the classes' shares.")
    ] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="nb: temper the probabilities on held-out folds.")
    ] = False,
    C: Annotated[
        Word,
        Option("--C", metavar="N|inf|auto", help="lr: the prior's variance.", show_default="1.0"),
    ] = None,
    l1_ratio: Annotated[
        Number, Option(help="lr: the share of the penalty that is L1.", show_default="0.0")
    ] = None,
    solver: Annotated[Word, Option(metavar="auto|gd", help="lr: gd is gradient descent.")] = None,
    step: Annotated[Number, Option(help="lr: gradient descent's step.")] = None,
    tol: Annotated[Number, Option(help="lr: stop at this relative gap to the optimum.")] = None,
    max_iter: Annotated[Whole, Option(help="lr: stop after this many iterations.")] = None,
    firth: Annotated[bool, Option("--firth", help="lr: Firth's bias-reduced fit.")] = False,
    reference: Annotated[
        Words, Option(metavar="COLUMN=LEVEL", help="lr: the level that others are measured from.")
    ] = None,
) -> dict[str, Any]:
    given = {name: one for name, one in locals().items() if one is not None and one is not False}
    if seed is not None:
        given["random_state"] = given.pop("seed")
    for name in given.keys() & {"class_weight", "class_prior", "cost"}:
        flag = f"--{name.replace('_', '-')}"
        balanced = name == "class_weight" and given[name] == ["balanced"]
        given[name] = "balanced" if balanced else numbers_by_class(given[name], flag)
    if reference:
        given["reference"] = pairs(reference, "--reference", "COLUMN=LEVEL", last=False)
    if C is not None and C != "auto":
        try:
            given["C"] = float(C)
        except ValueError:
            raise SettingError(f"--C takes a number, inf or auto, not {C!r}.") from None
    return given
