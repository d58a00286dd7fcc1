"""Output files that appear whole or not at all."""

import contextlib
import functools
import io
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from war_env.errors import InputError

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".draft"
DRAFTS = f".{'[0-9a-f]' * 12}{DRAFT_SUFFIX}"
_PAUSES = (0.01, 0.04, 0.15, 0.3, *[0.5] * 9)  # seconds, between tries to replace a file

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
        with _draft_of(path) as (draft, file):
            _inherit_access(draft, path)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # elsewhere it keeps its lock until it is no draft
                file.close()
            _replace(draft, os.path.realpath(path))


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))  # a path may not be UTF-8


def discard_drafts() -> None:
    """For a process that is about to exit without unwinding."""
    for draft in list(_open_drafts):
        with contextlib.suppress(OSError):
            draft.unlink()


def clear_drafts(folder: Path) -> None:
    """Remove those that a kill left. A live writer's is locked, or on Windows open."""
    for draft in folder.glob(DRAFTS):
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                draft.unlink()
            elif draft.is_file():
                with draft.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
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


def _replace(draft: Path, path: str) -> None:
    """Windows refuses while a reader, such as an evaluation or a virus scanner, has it open."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


@contextlib.contextmanager
def _draft_of(path: PathLike) -> Iterator[tuple[Path, BinaryIO]]:
    folder = Path(os.path.realpath(path)).parent
    clear_drafts(folder)
    while True:
        draft = folder / f".{secrets.token_hex(6)}{DRAFT_SUFFIX}"
        mode = 0o600 if _status(path) else 0o666  # private until it has the old file's mode
        _open_drafts.add(draft)
        try:
            with open(draft, "x+b", opener=functools.partial(os.open, mode=mode)) as file:
                if sys.platform != "win32":
                    with contextlib.suppress(OSError):  # without locks, nothing is cleared either
                        fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # or another process cleared it before it was locked
                    yield draft, file
                    return
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
            _open_drafts.discard(draft)
