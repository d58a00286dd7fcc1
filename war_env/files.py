"""Output files that appear whole or not at all."""

import contextlib
import functools
import os
import secrets
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from war_env.errors import InputError

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]
TEMPORARY_FILES = f".{'[0-9a-f]' * 12}.draft"


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no work is spent on a result that cannot be kept."""
    with writing(path):
        if (old := _status(path)) and stat.S_ISDIR(old.st_mode):
            raise InputError(f"cannot write {path}: it is a folder")
        if (descriptor := _descriptor(path)) is not None:
            os.write(descriptor, b"")
        elif old and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        elif not is_stream(path):
            with _temporary_file(path):
                pass


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file, which replaces `path` only if the block finishes."""
    with writing(path):
        if is_stream(path):  # in which a zip could not seek
            with tempfile.SpooledTemporaryFile(2**26) as whole:
                yield cast(BinaryIO, whole)
                whole.seek(0)
                print(end="", flush=True)  # what was printed before comes first
                descriptor = _descriptor(path)  # to open that again by name would empty it
                with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
                    shutil.copyfileobj(whole, stream)
            return
        with _temporary_file(path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # elsewhere it stays locked until it is renamed
                file.close()
            _replace(Path(file.name), os.path.realpath(path))


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))  # a path may not be UTF-8


def is_stream(path: PathLike) -> bool:
    """A pipe, a device or a file that the shell opened must be written to, never replaced."""
    return _descriptor(path) is not None or Path(path).is_char_device() or Path(path).is_fifo()


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _descriptor(path: PathLike) -> int | None:
    """Our own open file behind /dev/fd/N, /dev/stdout, or any other name of our output."""
    if not (found := _status(path)):
        return None
    link = Path(path)
    while not link.name.isdecimal() and link.is_symlink():
        link = link.parent / link.readlink()
    if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
        return int(link.name)
    for descriptor in (1, 2) if stat.S_ISREG(found.st_mode) else ():
        with contextlib.suppress(OSError):  # it may be closed
            if os.path.samestat(found, os.fstat(descriptor)):
                return descriptor
    return None


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None
    except ValueError as error:  # a null character
        raise InputError(f"cannot write {path}: {error}") from None


def _replace(temporary: Path, path: str) -> None:
    """Windows refuses while a reader, such as an evaluation or a virus scanner, has it open."""
    for _ in range(50):
        with contextlib.suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(0.1)
    temporary.replace(path)


@contextlib.contextmanager
def _temporary_file(path: PathLike) -> Iterator[BinaryIO]:
    """Beside `path`, with its access. Those that a kill left there are removed first."""
    folder, old = Path(os.path.realpath(path)).parent, _status(path)
    for left in filter(Path.is_file, folder.glob(TEMPORARY_FILES)):
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            if sys.platform != "win32":  # a live writer's is locked, or on Windows open
                fcntl.flock(opened.enter_context(left.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            left.unlink()
    opener = functools.partial(os.open, mode=0o600 if old else 0o666)
    while True:
        temporary = folder / f".{secrets.token_hex(6)}.draft"
        try:
            with open(temporary, "x+b", opener=opener) as file:
                if sys.platform != "win32":
                    with contextlib.suppress(OSError):  # without locks, nothing is removed either
                        fcntl.flock(file, fcntl.LOCK_EX)
                if temporary.exists():  # or another writer removed it before it was locked
                    if old:
                        _copy_access(old, temporary)
                    yield file
                    return
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()


def _copy_access(old: os.stat_result, path: Path) -> None:
    with contextlib.suppress(OSError, AttributeError):  # Windows has no owners
        os.chown(path, -1, old.st_gid)
        os.chown(path, old.st_uid, -1)
    with contextlib.suppress(OSError):  # some file systems have no modes
        path.chmod(stat.S_IMODE(old.st_mode))
