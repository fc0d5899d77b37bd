"""Durations and sizes as people write them."""

import re

_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"


def parse_duration(value: str | float) -> float:
    """Seconds from `20`, `20s`, `90m`, `1h30m`, or Slurm's `MM:SS`, `HH:MM:SS`, `D-HH:MM:SS`."""
    text = format(value, "f") if isinstance(value, float) else str(value).strip().lower()
    text += "s" * bool(re.fullmatch(_NUMBER, text))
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
    """Megabytes (2^20 bytes) from `200`, `200M`, `200MB` or `1.5G`."""
    size = re.fullmatch(rf"({_NUMBER}) ?(?:([kmgt])i?b?)?", str(value).strip().lower())
    if not size or float(size[1]) == 0:
        raise ValueError("a positive size such as 200M or 2G")
    return float(size[1]) * 1024.0 ** ("kmgt".index(size[2] or "m") - 1)


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: list[str], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
