"""Recognise dates and times, and convert them to numbers so that they keep their order."""

import re
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"(?:1[5-9]|2[01])\d\d"
_ANY_YEAR = rf"(?:{_YEAR}|\d\d)"
_MONTH_NUMBER = r"(?:0?[1-9]|1[0-2])"
_DATE = "|".join(
    (
        rf"{_YEAR}[-/.年]{_MONTH_NUMBER}[-/.月]{_DAY}日?",
        rf"{_YEAR}[-/ ](?:{_MONTH_NUMBER}|{_MONTH}(?:[-/ ]{_DAY})?)",
        rf"{_DAY}(?:/{_DAY}/{_ANY_YEAR}|[-.] ?{_DAY}[-.] ?{_YEAR})|{_MONTH_NUMBER}[-/]{_YEAR}",
        rf"{_DAY}\.?[-/ ]?{_MONTH}(?:[-/ ,]*{_ANY_YEAR})?",
        # Without a separator, MARCH1 and SEPT9 are the names of genes.
        rf"{_MONTH}(?:[-/ ](?:{_DAY},? {_YEAR}|\d\d|{_DAY})|[-/ ]?{_YEAR})",
        rf"{_YEAR}[- ]?(?:Q[1-4]|W[0-5]\d)|Q[1-4][-/ ]{_YEAR}|\d+ days?",
    )
)
_DATE_OR_TIME = re.compile(
    rf"(?=.)(?:{_WEEKDAY})?(?P<date>{_DATE})?"
    r"(?:[T, ]*(?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?:[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE,
)
# The orders in which a date's fields may come, as formats for the result of `_fields`.
_ORDERS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y", "%G w %V %u"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%b %y", "%b %d", "%d %b"),
)
SINCE_1970 = "days since 1970"  # one scale for all tables, so that a model fits new rows
_SAMPLED_TEXTS = 50
_MAX_GAP_RATIO = 1.2  # gaps within this ratio count as even; the lengths of months are within it


class DateNumbers(NamedTuple):
    """These are dates or times that have been converted to numbers in some unit."""

    numbers: Floats
    unit: str
    date_format: str = ""  # the order of the fields, where they could have had another


def are_dates(texts: list[str]) -> bool:
    """Return whether most of a column's distinct texts are dates, times or both."""
    sample = texts[:: 1 + len(texts) // _SAMPLED_TEXTS]
    return sum(bool(_DATE_OR_TIME.fullmatch(text)) for text in sample) > 0.75 * len(sample)


def _fields(date: str) -> str:
    """Rewrite a date as fields separated by single spaces.

    A quarter becomes its first month, and a week becomes its Monday.
    """
    date = re.sub(r"q([1-4])", lambda found: f" {3 * int(found[1]) - 2} ", date.lower())
    fields = [word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[a-z]+", date)]
    fields = [field for field in fields if field not in ("st", "nd", "rd", "th")]
    if "w" in fields:
        fields.append("1")  # Monday
    return " ".join(fields)


def _is_evenly_spaced(days: Floats) -> bool:
    gaps = np.diff(np.unique(days))
    return len(gaps) > 1 and gaps.max() <= _MAX_GAP_RATIO * gaps.min()


def _days(dates: list[str], known_format: str) -> DateNumbers | None:
    """Convert dates to days since 1970, or return None if their format is ambiguous.

    `known_format` is used if it fits. Otherwise all the formats that fit must agree.
    """
    import pandas as pd

    rows, distinct = pd.factorize(np.array(dates, object))
    fields = list(map(_fields, distinct))
    readings: dict[str, Floats] = {}
    for order in _ORDERS:
        if not (order.startswith("%m %d") and "." in dates[0]):  # with dots, the day is first
            timestamps = pd.to_datetime(fields, format=order, errors="coerce")
            if not timestamps.hasnans:
                readings[order] = timestamps.to_numpy("datetime64[D]").astype(float)
    if known_format in readings:
        readings = {known_format: readings[known_format]}
    elif len({days.tobytes() for days in readings.values()}) > 1:
        # Monthly dates such as 01/03/2020 can also be read as the first twelve days of each
        # January. Only the right reading is evenly spaced.
        readings = {order: days for order, days in readings.items() if _is_evenly_spaced(days)}
    if len({days.tobytes() for days in readings.values()}) != 1:
        return None
    order, days = next(iter(readings.items()))
    return DateNumbers(days[rows], SINCE_1970, order)


def _hours(found: re.Match[str]) -> float:
    """Return the time of day of a matched text, in hours."""
    hours = int(found["hours"] or 0)
    if found["half"]:
        hours = hours % 12 + (12 if found["half"].lower() == "pm" else 0)
    return hours + int(found["minutes"] or 0) / 60 + float(found["seconds"] or 0) / 3600


def dates_as_numbers(texts: list[str], known_format: str = "") -> DateNumbers | None:
    """Convert dates, times of day or durations to numbers.

    Return None if some text is none of those, or if the order of day and month is ambiguous.
    `known_format` is the order that the training table had, when new rows are read.
    """
    import pandas as pd

    if re.match(r"\d{4}-\d\d-\d\d", texts[0]):
        timestamps = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if not timestamps.hasnans:
            days = (timestamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
            return DateNumbers(days.to_numpy(), SINCE_1970)
    found = [match for text in texts if (match := _DATE_OR_TIME.fullmatch(text))]
    if len(found) < len(texts):
        return None
    dates = [match["date"] or "" for match in found]
    hours = np.array(list(map(_hours, found)))
    if not any(dates):
        return DateNumbers(hours, "hours")
    if all("day" in date for date in dates):
        return DateNumbers(np.array([int(date.split()[0]) for date in dates]) + hours / 24, "days")
    whole = _days(dates, known_format)
    return None if whole is None else whole._replace(numbers=whole.numbers + hours / 24)
