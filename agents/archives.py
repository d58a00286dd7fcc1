"""Zip archives, which saved agents, SB3's models and torch's weights all are."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from war_env.errors import InputError
from war_env.files import PathLike
from war_env.formats import Format, members_of, refuse_other_kinds
from war_env.version import VERSION

MAX_UNPACKED_BYTES = 256 * 2**20
_USUAL_GAIN = 4  # real weights hardly compress, so a large file that gains less is what it seems


def check_archive(source: PathLike | BinaryIO, name: object = None) -> None:
    """Refuse an archive that would inflate past the limit. Its reader is left to find damage."""
    unpacked = sum(member.file_size for member in members_of(source))
    if unpacked <= MAX_UNPACKED_BYTES:
        return
    if isinstance(source, str | os.PathLike):
        packed = Path(source).stat().st_size
    else:
        packed = source.seek(0, os.SEEK_END)
    if unpacked > _USUAL_GAIN * packed:
        raise InputError(
            f"{name or source} would inflate to {unpacked // 2**20:,} MiB, "
            f"and the limit is {MAX_UNPACKED_BYTES // 2**20} MiB"
        )


def write_agent(file: BinaryIO, format: Format, about: dict[str, Any], **arrays: Any) -> None:
    about = {"format": format.version, "version": VERSION, **about}
    np.savez(file, about=json.dumps(about), **arrays)


@contextlib.contextmanager
def opened_agent(
    source: PathLike | BinaryIO, format: Format, kind: str | None = None
) -> Iterator[tuple[Any, Any]]:
    """A saved agent's `about` and arrays. An error in the block is blamed on the file."""
    if isinstance(source, str | os.PathLike):
        refuse_other_kinds(source, kind or format.name)
    check_archive(source)
    try:
        # Not np.load, which calls any other file a pickle. NpzFile takes paths too.
        with np.lib.npyio.NpzFile(cast(BinaryIO, source), allow_pickle=False) as arrays:
            about = json.loads(str(arrays["about"]))
            format.check(about["format"])
            yield about, arrays
    except InputError as error:
        raise InputError(f"cannot load {source}: {error}") from None
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{source} is not a whole saved agent: {error}") from error


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unlike `archive.read`, this unpacks no more than the size that the archive declares."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)
