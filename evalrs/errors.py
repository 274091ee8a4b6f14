"""The errors that users are meant to read. Each message names the place and the fix."""

import traceback


class EvalRSError(Exception):
    """A fault that the user can mend. Commands print its message with no traceback."""


class InputError(EvalRSError, ValueError):
    """A file, frame or argument cannot be used as it is."""

    preview = ""  # the table's columns, where the fault is in what they mean

    @property
    def message(self) -> str:
        """The text without the preview."""
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.message}\n\n{self.preview}" if self.preview else self.message


class MissingInput(EvalRSError):
    """A test needs something that this data does not have, so it is skipped."""


class MissingExtra(EvalRSError, ImportError):
    """An optional library is not installed."""


class ModelError(EvalRSError):
    """The user's model raised, or returned lists that cannot be read. Holds the model's own traceback."""


def their_traceback(error: BaseException, our_file: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename != our_file and "importlib" not in frame.filename]
    return "".join([*traceback.format_list(theirs), *traceback.format_exception_only(error)]).rstrip()
