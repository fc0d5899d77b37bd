"""Parse and format durations, sizes, counts and lists for options and messages."""

import re

_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"


def parse_duration(value: str | float) -> float:
    """Parse a positive duration, and return it in seconds.

    The forms are `20`, `20s`, `90m` and `1h30m`, and Slurm's `MM:SS`, `HH:MM:SS` and `D-HH:MM:SS`.
    """
    text = format(value, "f") if isinstance(value, float) else str(value).strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    part = rf"({_NUMBER}) ?(sec|min|[smhd]) ?"
    seconds = 0.0
    if clock := re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):([0-5]\d)", text):
        days, hours, minutes, rest = (int(field or 0) for field in clock.groups())
        seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest
    elif re.fullmatch(f"(?:{part})+", text):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if seconds <= 0:
        raise ValueError("a positive duration such as 20s, 90m, 12h or 01:30:00")
    return float(seconds)


def parse_megabytes(value: str | float) -> float:
    """Parse a size such as `200`, `200M`, `200MB` or `1.5G`, into megabytes of 2^20 bytes."""
    size = re.fullmatch(rf"({_NUMBER}) ?(?:([kmgt])i?b?)?", str(value).strip().lower())
    if not size or float(size[1]) == 0:
        raise ValueError("a positive size such as 200M or 2G")
    return float(size[1]) * 1024.0 ** ("kmgt".index(size[2] or "m") - 1)


def format_duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, whichever is easiest to read."""
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    """Return a number with a noun in the singular or plural, such as "1,024 ranks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: list[str], max_items: int = 8) -> str:
    """Join the first `max_items` items with commas, and say how many more there are."""
    rest = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + rest
