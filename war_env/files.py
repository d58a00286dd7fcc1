"""Output files that appear whole or not at all."""

import contextlib
import io
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from war_env.errors import InputError

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".draft"

_open_drafts: set[Path] = set()


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no work is spent on a result that cannot be kept."""
    with writing(path):
        old = _status(path)
        if old and stat.S_ISDIR(old.st_mode):
            raise InputError(f"cannot write {path}: it is a folder")
        if (descriptor := _descriptor(path)) is not None:
            os.write(descriptor, b"")
        elif old and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        elif not is_stream(path):
            with _draft_of(path):
                pass


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` only if the block finishes."""
    with writing(path):
        if is_stream(path):
            with _open_stream(path) as stream:
                yield stream
            return
        with _draft_of(path) as draft:
            with draft.open("w+b") as file:
                _inherit_access(draft, path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(os.path.realpath(path))


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def discard_drafts() -> None:
    """For a process that is about to exit without unwinding."""
    for draft in list(_open_drafts):
        with contextlib.suppress(OSError):
            draft.unlink()


def is_stream(path: PathLike) -> bool:
    """A pipe, a device or a file that the shell opened must be written to, never replaced."""
    return _descriptor(path) is not None or Path(path).is_char_device() or Path(path).is_fifo()


def _descriptor(path: PathLike) -> int | None:
    """Our own open file behind /dev/fd/N, /dev/stdout, or any other name of our output."""
    if not (found := _status(path)):
        return None
    link = Path(path)
    while os.path.realpath(link.parent) != os.path.realpath("/dev/fd") and link.is_symlink():
        link = link.parent / link.readlink()
    if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
        return int(link.name)
    for descriptor in (1, 2) if stat.S_ISREG(found.st_mode) else ():
        with contextlib.suppress(OSError):  # it may be closed
            if os.path.samestat(found, os.fstat(descriptor)):
                return descriptor
    return None


class _Stream(io.FileIO):
    """It has no position, so a zip is written straight through: appending defeats a seek."""

    def tell(self) -> int:
        raise io.UnsupportedOperation("a stream has no position")


def _open_stream(path: PathLike) -> BinaryIO:
    if sys.stdout:
        sys.stdout.flush()  # what was printed before comes first
    descriptor = _descriptor(path)
    # Opening the file again by name would empty it.
    return io.BufferedWriter(_Stream(path if descriptor is None else os.dup(descriptor), "w"))


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None
    except ValueError as error:  # a null character
        raise InputError(f"cannot write {path}: {error}") from None


def _inherit_access(draft: Path, path: PathLike) -> None:
    """Give a draft the group, owner and mode of the file that it replaces, where we may."""
    if not (old := _status(path)):
        return
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with contextlib.suppress(OSError):  # some file systems have no modes
        draft.chmod(stat.S_IMODE(old.st_mode))


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def _draft_of(path: PathLike) -> Iterator[Path]:
    draft = Path(os.path.realpath(path)).with_name(f".{secrets.token_hex(6)}{DRAFT_SUFFIX}")
    _open_drafts.add(draft)
    try:
        draft.touch(0o600 if _status(path) else 0o666)  # private until it has the old file's mode
        yield draft
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        _open_drafts.discard(draft)
