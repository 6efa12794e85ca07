"""Who refused: the error classes, and how an exception is given one."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

MAX_MESSAGE_CHARS = 2048
ADAPTER_FAULT = "adapter.unexpected_failure"
_PANIC = "library.panicked"
_STATUSES = {"operation.unsupported": "unsupported", _PANIC: "crashed", ADAPTER_FAULT: "crashed"}


class Refusal(Exception):
    """An answer other than `ok`. An adapter raises only `reference.*` and unsupported ones."""

    def __init__(self, error_class: str, message: str) -> None:
        super().__init__(message)
        self.error_class = error_class
        self.status = _STATUSES.get(error_class, "rejected")
        self.message = message[:MAX_MESSAGE_CHARS].encode(errors="replace").decode()


class LibraryFailure(Exception):
    """Raised by an adapter when the library returns a result that says it failed."""


def describe_error(error: BaseException) -> str:
    if isinstance(error, LibraryFailure) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _is_adapter_fault(error: Exception) -> bool:
    """Whether the call never got the library's verdict, as when a release lacks a function."""
    if isinstance(error, (ImportError, PermissionError)):
        return True
    innermost_frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    raised_in = innermost_frame.f_globals.get("__name__", "").partition(".")[0]
    is_bad_call = isinstance(error, (AttributeError, LookupError, NameError, TypeError))
    return is_bad_call and raised_in in ("__main__", __package__)


@contextmanager
def library_step(error_class: str, panics: tuple[type[Exception], ...]) -> Iterator[None]:
    """Report what the library raises inside the block under `error_class`."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        if isinstance(error, (MemoryError, RecursionError, *panics)):
            error_class = _PANIC
        elif _is_adapter_fault(error):
            error_class = ADAPTER_FAULT
        raise Refusal(error_class, describe_error(error)) from error
