"""Holding an output folder for one process at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from war_env.errors import InputError, require_extra
from war_env.files import TEMPORARY_FILES, writing
from war_env.formats import RUN_FOLDER, SWEEP_FOLDER, refuse_other_kinds

# The whole extra, so that no folder is made for a run that cannot start.
require_extra(
    "train", "torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "filelock"
)

from filelock import FileLock, Timeout  # noqa: E402

_LOCK = ".lock"


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and lock it.

    After an error, what was made here is removed again, unless it has come to hold files.
    """
    with writing_to(folder):
        lock = folder / _LOCK
        new = [path for path in (lock, folder, *folder.parents) if not path.exists()]
    try:
        with contextlib.ExitStack() as stack:
            with writing_to(folder):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(lock, timeout=0))
                except Timeout:
                    new.clear()  # they are that process's now
                    raise InputError(
                        f"{folder} is in use: another process is training in it"
                    ) from None
            yield
    except Exception:
        for path in new:
            with contextlib.suppress(OSError):
                path.unlink() if path == lock else path.rmdir()
        raise


def require_unused(folder: Path, kind: str) -> None:
    """Refuse all but a new or empty folder."""
    refuse_other_kinds(folder, SWEEP_FOLDER if kind == "sweep" else RUN_FOLDER)
    with writing_to(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file: a {kind} needs a folder")
        entries = folder.iterdir() if folder.exists() else ()
        if not all(entry.name == _LOCK or entry.match(TEMPORARY_FILES) for entry in entries):
            raise InputError(f"{folder} is not empty and holds no {kind}: choose another folder")


def writing_to(folder: Path) -> contextlib.AbstractContextManager[None]:
    return writing(f"to {folder}")
