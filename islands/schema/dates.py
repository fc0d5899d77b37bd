"""Dates and times as numbers, which keep their order."""

import re
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?", r"(?:1[5-9]|2[01])\d\d"
_ANY_YEAR, _MONTH_NUMBER = rf"(?:{_YEAR}|\d\d)", r"(?:0?[1-9]|1[0-2])"
_DATE = "|".join(
    (
        rf"{_YEAR}[-/.年]{_MONTH_NUMBER}[-/.月]{_DAY}日?",
        rf"{_YEAR}[-/ ](?:{_MONTH_NUMBER}|{_MONTH}(?:[-/ ]{_DAY})?)",
        rf"{_DAY}(?:/{_DAY}/{_ANY_YEAR}|[-.] ?{_DAY}[-.] ?{_YEAR})|{_MONTH_NUMBER}[-/]{_YEAR}",
        rf"{_DAY}\.?[-/ ]?{_MONTH}(?:[-/ ,]*{_ANY_YEAR})?",
        # Without a separator, MARCH1 and SEPT9 are names.
        rf"{_MONTH}(?:[-/ ](?:{_DAY},? {_YEAR}|\d\d|{_DAY})|[-/ ]?{_YEAR})",
        rf"{_YEAR}[- ]?(?:Q[1-4]|W[0-5]\d)|Q[1-4][-/ ]{_YEAR}|\d+ days?",
    )
)
_MOMENT = re.compile(
    rf"(?=.)(?:{_WEEKDAY})?(?P<date>{_DATE})?"
    r"(?:[T, ]*(?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?:[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE,
)
_ORDERS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y", "%G w %V %u"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%b %y", "%b %d", "%d %b"),
)
_SINCE_1970 = "days since 1970"  # one scale for all tables, so that a model fits new rows
_SAMPLED = 50
_EVEN = 1.2  # months differ by less


class Moments(NamedTuple):
    numbers: Floats
    unit: str
    date_format: str = ""  # the order of the fields, where they could have had another


def are_moments(texts: list[str]) -> bool:
    """Whether most of a column's distinct texts are dates, times or both."""
    sample = texts[:: 1 + len(texts) // _SAMPLED]
    return sum(bool(_MOMENT.fullmatch(text)) for text in sample) > 0.75 * len(sample)


def _fields(date: str) -> str:
    """With one space between fields, a quarter as its first month, and a week as its Monday."""
    date = re.sub(r"q([1-4])", lambda found: f" {3 * int(found[1]) - 2} ", date.lower())
    fields = [word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[a-z]+", date)]
    fields = [field for field in fields if field not in ("st", "nd", "rd", "th")]
    return " ".join(fields) + " 1" * ("w" in fields)


def _is_evenly_spaced(days: Floats) -> bool:
    gaps = np.diff(np.unique(days))
    return len(gaps) > 1 and gaps.max() <= _EVEN * gaps.min()


def _days(dates: list[str], known_format: str) -> Moments | None:
    """Read dates in the known format if it fits, or else in the only one that does."""
    import pandas as pd

    rows, distinct = pd.factorize(np.array(dates, object))
    fields = list(map(_fields, distinct))
    readings: dict[str, Floats] = {}
    for order in _ORDERS:
        if not (order.startswith("%m %d") and "." in dates[0]):  # with dots, the day is first
            moments = pd.to_datetime(fields, format=order, errors="coerce")
            if not moments.hasnans:
                readings[order] = moments.to_numpy("datetime64[D]").astype(float)
    if known_format in readings:
        readings = {known_format: readings[known_format]}
    elif len({days.tobytes() for days in readings.values()}) > 1:
        # The first of each month also passes for the first days of each January, which are uneven.
        readings = {order: days for order, days in readings.items() if _is_evenly_spaced(days)}
    if len({days.tobytes() for days in readings.values()}) != 1:
        return None
    order, days = next(iter(readings.items()))
    return Moments(days[rows], _SINCE_1970, order)


def _hours(found: re.Match[str]) -> float:
    hours = int(found["hours"] or 0)
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"].lower() == "pm")
    return hours + int(found["minutes"] or 0) / 60 + float(found["seconds"] or 0) / 3600


def as_moments(texts: list[str], known_format: str = "") -> Moments | None:
    """None if some are no dates, or if their order is in doubt."""
    import pandas as pd

    if re.match(r"\d{4}-\d\d-\d\d", texts[0]):
        moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if not moments.hasnans:
            days = (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
            return Moments(days.to_numpy(), _SINCE_1970)
    found = [match for text in texts if (match := _MOMENT.fullmatch(text))]
    if len(found) < len(texts):
        return None
    dates, hours = [match["date"] or "" for match in found], np.array(list(map(_hours, found)))
    if not any(dates):
        return Moments(hours, "hours")
    if all("day" in date for date in dates):
        return Moments(np.array([int(date.split()[0]) for date in dates]) + hours / 24, "days")
    whole = _days(dates, known_format)
    return None if whole is None else whole._replace(numbers=whole.numbers + hours / 24)
