"""Results, and what can be done with them."""

import json
from collections.abc import Sequence
from typing import Any

from . import _native, _options
from ._options import Duration, Path, text, texts

_TOP = _native.Answer.TOP


class Result:
    """It prints as its command does, and draws itself in a notebook."""

    def __init__(self, answer: _native.Answer) -> None:
        self._answer = answer

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json. Durations are milliseconds."""
        parsed: dict[str, Any] = json.loads(self._answer.json())
        return parsed

    def to_text(self, top: int = _TOP) -> str:
        """What the command prints, with the `top` worst values of each breakdown."""
        return self._answer.text(top)

    def to_html(self, top: int = _TOP) -> str:
        """A report with charts, as one page that opens offline."""
        return self._answer.page(top)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self._answer.fragment(_TOP)


class Comparison(Result):
    """What moved between two profiles."""

    @property
    def drift(self) -> bool:
        """The verdict, on which the command exits 1."""
        return self._answer.is_drift()


class Measured(Result):
    """A result that holds the profile of some records."""

    def save(self, path: Path) -> None:
        """Saves the profile for `load` and the commands. It holds counts and names, and no payloads."""
        self._answer.save(_options.path(path))

    def merge(self, *others: "Measured | Path") -> "Profile":
        """A new profile of these records and those of `others`."""
        return merge(self, *others)

    def compare(
        self,
        new: "Measured | Path",
        *,
        wait: Duration | Sequence[Duration] = (),
        tolerance: str | None = None,
        floor: Duration | None = None,
    ) -> Comparison:
        """Holds `new` against this, the baseline. See `arrears.compare`."""
        return compare(self, new, wait=wait, tolerance=tolerance, floor=floor)


class Profile(Measured):
    """The disorder of a source."""


class Pricing(Measured):
    """What each watermark delay would lose."""

    @property
    def profile(self) -> Profile:
        """The disorder of the same records."""
        return Profile(self._answer.profile())


def load(path: Path) -> Profile:
    """Opens a profile from `save` or from a command's --save."""
    return Profile(_native.load(_options.path(path)))


def merge(*profiles: Measured | Path) -> Profile:
    """Joins profiles that were measured the same way. Each is a result, or the path of a saved one."""
    return Profile(_native.merge([_answer_of(profile) for profile in profiles]))


def compare(
    old: Measured | Path,
    new: Measured | Path,
    *,
    wait: Duration | Sequence[Duration] = (),
    tolerance: str | None = None,
    floor: Duration | None = None,
) -> Comparison:
    """Says what moved between two profiles. Each is a result, or the path of a saved one.

    Args:
        wait: Waits at which to count the late records, before and after.
        tolerance: How far a delay, and the share of records beyond it, may move without being drift. "20%" by default.
        floor: A delay that moves by less than this is never drift. "10ms" by default.
    """
    return Comparison(_native.compare(_answer_of(old), _answer_of(new), texts(wait), text(tolerance), text(floor)))


def _answer_of(profile: Measured | Path) -> _native.Answer:
    return (profile if isinstance(profile, Measured) else load(profile))._answer
