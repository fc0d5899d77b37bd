"""Notice a rank that is frozen or cut off, which MPI never does. Nothing here is slow to import.

The watchdog makes no MPI call, since a dead link can block any of them.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Self

from islands.errors import InputError
from islands.units import format_duration, parse_duration

_USUAL_PATIENCE, _URGENT_PATIENCE_SECONDS = "4m", 10.0
_MOST_SECONDS_TO_SAVE = 30.0
_TICK_SECONDS = 0.1
_MOST_NAMES = 4

_on_watch: ContextVar["Watchdog | None"] = ContextVar("watchdog", default=None)


class Silence(BaseException):
    """Some ranks give no sign of life, so the others cannot leave together."""


def raise_if_silent() -> None:
    """To be called while waiting, so that rank 0 can save what it knows before the job ends."""
    if (watchdog := _on_watch.get()) and watchdog.silence:
        raise watchdog.silence


def _given_patience() -> float:
    given = os.environ.get("ISLANDS_PATIENCE") or _USUAL_PATIENCE
    try:
        return parse_duration(given)
    except ValueError as expected:
        raise InputError(f"ISLANDS_PATIENCE takes {expected}, not {given!r}") from None


class Watchdog:
    """Calls `end`, from a thread of its own, when a silence has lasted too long."""

    def __init__(self, is_urgent: Callable[[], bool], end: Callable[[BaseException], None]) -> None:
        self.patience = _given_patience()
        self.silence: Silence | None = None
        self.is_urgent = is_urgent
        self.end = end
        self._is_urged = False  # by another rank
        self._interrupts = False
        self._watched: tuple[Mapping[int, str], dict[int, float]] = ({}, {})
        self._awake_seconds = 0.0
        self._dismissed = threading.Event()

    def __enter__(self) -> Self:
        self._token = _on_watch.set(self)
        threading.Thread(target=self._keep_watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._dismissed.set()
        _on_watch.reset(self._token)

    def expect(self, names: Mapping[int, str], interrupts: bool = False) -> None:
        """Await signs of life from these alone. If it `interrupts`, waits raise the Silence."""
        self._watched = names, dict.fromkeys(names, self._awake_seconds)
        self._interrupts = interrupts

    def expect_all(self, occasion: str) -> None:
        """For MPI's own start and end, when there is no telling which rank is missing."""
        self.expect({-1: f"some rank, while {occasion},"})

    def hear(self, rank: int, is_urgent: bool = False) -> None:
        names, heard_at = self._watched
        if rank in names:
            heard_at[rank] = self._awake_seconds
        self._is_urged |= is_urgent

    def _patience_now(self) -> float:
        is_urgent = self._is_urged or self.is_urgent()
        return min(self.patience, _URGENT_PATIENCE_SECONDS) if is_urgent else self.patience

    def _find_silence(self) -> Silence | None:
        names, heard_at = self._watched
        longest = self._awake_seconds - min(heard_at.values(), default=self._awake_seconds)
        if longest < self._patience_now():
            return None
        # The ranks of a lost host were last heard at slightly different times.
        silent = [names[r] for r, at in heard_at.items() if self._awake_seconds - at > longest / 2]
        more = f" and {len(silent) - _MOST_NAMES:,} more" if len(silent) > _MOST_NAMES else ""
        return Silence(
            f"{', '.join(silent[:_MOST_NAMES])}{more} gave no sign of life for "
            f"{format_duration(longest)}"
        )

    def _keep_watch(self) -> None:
        ticked_at, noticed_at = time.monotonic(), 0.0
        while not self._dismissed.wait(_TICK_SECONDS):
            # The time for which this process was itself suspended does not count.
            self._awake_seconds += min(time.monotonic() - ticked_at, 3 * _TICK_SECONDS)
            ticked_at = time.monotonic()
            silence = self.silence or self._find_silence()
            if not silence:
                noticed_at = self._awake_seconds
                continue
            if self._interrupts:
                self.silence = silence
            # Every rank leaves rank 0 the time to save, as it may be the one that is cut off.
            to_save = min(self._patience_now() / 2, _MOST_SECONDS_TO_SAVE)
            if self._awake_seconds > noticed_at + max(to_save, 2.0):
                self.end(silence)
