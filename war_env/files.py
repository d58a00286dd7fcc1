"""Output files that appear whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from war_env.errors import InputError

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".draft"

_open_drafts: set[Path] = set()


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no work is spent on a result that cannot be kept."""
    if Path(path).is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if _is_stream(path):
        return
    if Path(path).exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    with _draft_of(path) as draft:
        draft.touch()


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` only if the block finishes."""
    if _is_stream(path):
        with Path(path).open("wb") as stream:
            yield stream
        return
    with _draft_of(path) as draft:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(os.path.realpath(path))


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def discard_drafts() -> None:
    """For a process that is about to exit without unwinding."""
    for draft in list(_open_drafts):
        with contextlib.suppress(OSError):
            draft.unlink()


def _is_stream(path: PathLike) -> bool:
    """Pipes and devices such as /dev/stdout must be written to, never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


@contextlib.contextmanager
def _draft_of(path: PathLike) -> Iterator[Path]:
    draft = Path(os.path.realpath(path)).with_name(f".{secrets.token_hex(6)}{DRAFT_SUFFIX}")
    _open_drafts.add(draft)
    try:
        yield draft
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        _open_drafts.discard(draft)
