"""The frame that a question returns, when there is more to say than its numbers."""

from html import escape

import pandas as pd


class Answer(pd.DataFrame):
    """A frame that shows the lines of `attrs["notes"]` below itself."""

    @property
    def _notes(self) -> list[str]:
        return self.attrs.get("notes", [])

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._notes])

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()  # type: ignore[misc]
        return table and table + "".join(f"<p>{escape(note)}</p>" for note in self._notes)


def with_notes(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return a frame that carries these notes, if there are any."""
    if not notes:
        return frame
    answer = Answer(frame)
    answer.attrs["notes"] = notes
    return answer
