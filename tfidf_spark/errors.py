"""The errors that users see. Each message gives the cause, the place and the remedy."""


class TfidfError(Exception):
    """A failure that we can explain, but that is not the caller's fault (exit status 1)."""


class UserError(TfidfError, ValueError):
    """The call or the data is at fault (exit status 2)."""


class ConflictError(TfidfError):
    """Another run committed the version that this one was building."""


class DamagedFileError(TfidfError):
    """A file of the index is missing or fails its checksum. The argument is its path inside the index."""

    def __str__(self) -> str:
        return f"The index file {self.args[0]} is missing or damaged. Run `tfidf-spark index --full` to rebuild."


def missing_extra(feature: str, extra: str, on_executors: bool = True) -> UserError:
    return UserError(
        f"{feature} needs the '{extra}' extra{' on the driver and on every executor' if on_executors else ''}. "
        f'In the tfidf-spark checkout, run: pip install ".[{extra}]"'
    )


def first_line(error: Exception) -> str:
    """The first line of a library's message, which may go on with a stack or a dump."""
    return str(error).strip().partition("\n")[0]
