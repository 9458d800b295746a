"""What the commands write to stderr."""

import warnings


class Error(ValueError):
    """The data or an argument cannot be used. The message gives the cause and the way out."""

    __module__ = "arrears"


class Note(UserWarning):
    """Something was guessed, passed over or left unanswered."""

    __module__ = "arrears"


def warn(notes: list[str]) -> None:
    """Blames the line that called the public function which calls this."""
    for note in notes:
        warnings.warn(note, Note, stacklevel=3)
