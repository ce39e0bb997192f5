"""The errors that reach users. Each message names the cause and says what to do."""


class SimilarRegionsError(Exception):
    """A failure whose message is written for the user."""


class InputError(SimilarRegionsError):
    """A layer, query or setting that cannot be used as it is."""


class LimitError(InputError):
    """A job past one of the stated limits."""


class FileError(SimilarRegionsError):
    """A saved file that is missing, damaged, of another kind, or cannot be written."""


class MissingPackageError(SimilarRegionsError):
    """An optional package that this job needs does not load."""


class SimilarRegionsWarning(UserWarning):
    """What the Python API warns with, such as of rows that it has left out."""


class Cancelled(Exception):
    """The user stopped the job. Not a failure, so not a `SimilarRegionsError`."""
