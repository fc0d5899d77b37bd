"""Dates and times as numbers, which keep their order."""

import re
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[^\W\d]{0,6}\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?", r"(?:1[5-9]|2[01])\d\d"
_ANY_YEAR, _MONTH_NUMBER = rf"(?:{_YEAR}|\d\d)", r"(?:0?[1-9]|1[0-2])"
_DATE = "|".join(
    (
        rf"{_YEAR}[-/.年]{_MONTH_NUMBER}[-/.月]{_DAY}日?",
        rf"{_YEAR}[-/ ](?:{_MONTH_NUMBER}|{_MONTH}(?:[-/ ]{_DAY})?)",
        rf"{_DAY}(?:[-/]{_DAY}[-/]{_ANY_YEAR}|\. ?{_DAY}\. ?{_YEAR})|\d\d\.\d\d\.\d\d",
        rf"{_DAY}\.?[-/ ]?{_MONTH}(?:[-/ ,]*{_ANY_YEAR})?|{_DAY}\.? [^\W\d]{{3,10}}\.? {_YEAR}",
        rf"{_MONTH}[-/ ]?(?:{_DAY},? {_YEAR}|{_ANY_YEAR}|{_DAY})|{_MONTH_NUMBER}[-/]{_YEAR}",
        rf"{_YEAR}[- ]?(?:Q[1-4]|W[0-5]\d)|Q[1-4][-/ ]{_YEAR}|\d+ days?",
    )
)
_MOMENT = re.compile(
    rf"(?=.)(?:{_WEEKDAY})?(?P<date>{_DATE})?(?:[T, ]*(?P<hours>\d\d?):(?P<minutes>[0-5]\d)"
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


def are_moments(texts: list[str]) -> bool:
    """Whether most of a column's distinct texts are dates, times or both."""
    sample = texts[:: 1 + len(texts) // _SAMPLED]
    return sum(bool(_MOMENT.fullmatch(text)) for text in sample) > 0.75 * len(sample)


def _fields(date: str) -> str:
    """With one space between fields, a quarter as its first month, and a week as its Monday."""
    date = re.sub(r"q([1-4])", lambda found: f" {3 * int(found[1]) - 2} ", date.lower())
    fields = [word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[a-zä-ü]+", date)]
    fields = [field for field in fields if field not in ("st", "nd", "rd", "th")]
    return " ".join(fields) + " 1" * ("w" in fields)


def _unevenness(days: Floats) -> float:
    gaps = np.diff(np.unique(days))
    return float(gaps.max() / gaps.min()) if len(gaps) else 1.0


def _days(dates: list[str]) -> Floats | None:
    """Since 1970. None if they can be read in two orders, and neither alone is evenly spaced."""
    import pandas as pd

    rows, distinct = pd.factorize(np.array(dates, object))
    fields, readings = list(map(_fields, distinct)), []
    for order in _ORDERS:
        if not (order.startswith("%m %d") and "." in dates[0]):  # with dots, the day is first
            moments = pd.to_datetime(fields, format=order, errors="coerce")
            if not moments.hasnans:
                readings.append(moments.to_numpy("datetime64[D]").astype(float))
    if not readings:
        return None
    # The first of each month also passes for the first days of each January, which are uneven.
    best = min(readings, key=_unevenness)
    rivals = [days for days in readings if _unevenness(best) > _EVEN or _unevenness(days) <= _EVEN]
    return best[rows] if all((days.argsort() == best.argsort()).all() for days in rivals) else None


def _hours(found: re.Match[str]) -> float:
    hours = int(found["hours"] or 0)
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"].lower() == "pm")
    return hours + int(found["minutes"] or 0) / 60 + float(found["seconds"] or 0) / 3600


def as_moments(texts: list[str]) -> Moments | None:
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
    whole_days = _days(dates)
    return None if whole_days is None else Moments(whole_days + hours / 24, _SINCE_1970)
