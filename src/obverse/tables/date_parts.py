"""What a model can learn from a date: a trend, and the rhythms of the year, week and day."""

import pyarrow as pa
import pyarrow.compute as pc

from obverse.errors import DataError

TREND = "days since 1970"
RHYTHMS = ("month", "weekday", "hour")
MIXED_ZONES = "Only some times in {} have a time zone. They were moved to UTC, and the rest kept."

# Not the calendar module's names, which change with the locale.
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_PER_HOUR = {"s": 3600, "ms": 3600e3, "us": 3600e6, "ns": 3600e9}


def has_zone(field: pa.Field) -> bool | None:
    """None for what is no time of day. The file reader marks times that it has moved to UTC."""
    if not pa.types.is_timestamp(field.type):
        return None
    return field.type.tz is not None or b"zone" in (field.metadata or {})


def in_hours(durations: pa.Array) -> pa.Array:
    ticks = durations.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(ticks, _PER_HOUR[durations.type.unit])


def date_part(dates: pa.Array, part: str, name: str) -> pa.Array:
    """Times with a zone count in UTC, as they do when read from a file."""
    if dates.null_count == len(dates):
        dates = pa.nulls(len(dates), pa.timestamp("s"))
    try:
        times = dates.cast(pa.timestamp("s"), safe=False)
    except pa.ArrowException as error:
        raise DataError(f"{name!r} held dates in training. Convert it to dates: {error}") from None
    if part == "month":
        return pa.array(MONTHS).take(pc.subtract(pc.month(times), 1))
    if part == "weekday":
        return pa.array(WEEKDAYS).take(pc.day_of_week(times))
    if part == "hour":
        return pc.hour(times)
    return pc.divide(times.cast(pa.int64()).cast(pa.float64(), safe=False), 86400.0)
