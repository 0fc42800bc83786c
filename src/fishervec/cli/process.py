"""How a command ends: at once on Ctrl-C, and with one line for each thing that went wrong."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import fishervec as fv
from fishervec.cli.terminal import say
from fishervec.errors import ClusterError, InputError, UnreadableImagesError, logger


def stopping_at_once() -> AbstractContextManager[None]:
    """Let Ctrl-C end the process. Python would wait for kernels, decoders and BLAS to return."""
    return _on_interrupt(signal.SIG_DFL)


@contextmanager
def stopping_tidily() -> Iterator[None]:
    """Let Ctrl-C remove temporary files before it ends the process."""
    try:
        with _on_interrupt(signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)  # a normal exit would wait for threads that compile
        raise


def working_on(scheduler: str | None) -> AbstractContextManager[None]:
    return nullcontext() if scheduler is None else fv.on_cluster(scheduler)


@contextmanager
def reporting() -> Iterator[None]:
    """Print warnings and errors as plain lines, and exit with status 1 after an error."""
    logger.addHandler(handler := _Saying())
    warnings.filterwarnings("ignore", module="PIL")  # about metadata that is not used
    try:
        yield
    except UnreadableImagesError as error:
        *others, last = error.reasons
        for reason in others:
            say(f"error: {reason}")
        them = f"these {len(error.reasons):,} images" if others else "it"
        say(f"error: {last}. Repair or remove {them}, or give --skip-unreadable")
    except (InputError, ClusterError) as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: out of memory; use fewer images, fewer --jobs, or --recipe fast")
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        say(f"error: {subject}{error.strerror or error}")
        _drop_unwritable_output()
    else:
        return
    finally:
        logger.removeHandler(handler)
    sys.exit(1)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def _on_interrupt(handler: Callable[..., Any] | signal.Handlers) -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    if before != signal.SIG_IGN:  # as it is for a script's background jobs
        signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _drop_unwritable_output() -> None:
    """Python would try it again on exit, and complain a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
