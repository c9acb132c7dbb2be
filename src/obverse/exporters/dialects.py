"""How each database quotes, and reads a number or a date."""

from dataclasses import dataclass

from obverse.errors import DataError
from obverse.tables.date_parts import TREND


@dataclass(frozen=True)
class Dialect:
    """Each template has {0} for a column, and {text} for it as trimmed lower-case text."""

    number: str  # the branch of a CASE that reads a number
    dates: dict[str, str]  # Sunday is weekday 0
    greatest: str = "GREATEST"
    fence: str = ""  # ends a subquery, so that it is computed once rather than pasted into each use
    escapes: bool = False  # whether a backslash can be special in a string

    def name(self, name: str) -> str:
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def string(self, text: str) -> str:
        quoted = "'" + _without_nul(text).replace("'", "''") + "'"
        return "E" + quoted.replace("\\", "\\\\") if self.escapes and "\\" in text else quoted


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise DataError(
            f"SQL cannot hold the NUL character in {text[:60]!r}. Remove it and retrain."
        )
    return text


_NUMBER = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"
_TIME = "CAST(NULLIF({text}, '') AS TIMESTAMP)"
_EXTRACTED = {
    TREND: f"CAST(EXTRACT(EPOCH FROM DATE_TRUNC('second', {_TIME})) AS DOUBLE PRECISION) / 86400",
    "month": f"EXTRACT(MONTH FROM {_TIME})",
    "weekday": f"EXTRACT(DOW FROM {_TIME})",
    "hour": f"EXTRACT(HOUR FROM {_TIME})",
}

DIALECTS = {
    "sqlite": Dialect(
        # A cast alone would turn any word into 0.
        number="WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL)",
        dates={
            TREND: "CAST(strftime('%s', {0}) AS REAL) / 86400",
            "month": "CAST(strftime('%m', {0}) AS INTEGER)",
            "weekday": "CAST(strftime('%w', {0}) AS INTEGER)",
            "hour": "CAST(strftime('%H', {0}) AS INTEGER)",
        },
        greatest="MAX",
        fence="LIMIT -1 OFFSET 0",
    ),
    "duckdb": Dialect(
        number=f"WHEN regexp_matches({{text}}, {_NUMBER}) THEN CAST({{text}} AS DOUBLE)",
        dates={part: sql.replace("{text}", "UPPER({text})") for part, sql in _EXTRACTED.items()},
    ),
    "postgresql": Dialect(
        number=f"WHEN {{text}} ~ {_NUMBER} THEN CAST({{text}} AS DOUBLE PRECISION)",
        dates=_EXTRACTED,
        fence="OFFSET 0",
        escapes=True,
    ),
}
