"""Zip archives, which saved agents, SB3's models and torch's weights all are."""

import os
import zipfile
from pathlib import Path
from typing import BinaryIO

from war_env.errors import InputError
from war_env.files import PathLike

MAX_UNPACKED_BYTES = 256 * 2**20
_USUAL_GAIN = 4  # real weights hardly compress, so a large file that gains less is what it seems


def check_archive(source: PathLike | BinaryIO, name: object = None) -> None:
    """Refuse an archive that would inflate past the limit. Its reader is left to find damage."""
    members = _members(source)
    unpacked = sum(member.file_size for member in members)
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


def member_names(source: PathLike) -> list[str]:
    """Empty for a file that is no archive."""
    return [member.filename for member in _members(source)]


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unlike `archive.read`, this unpacks no more than the size that the archive declares."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _members(source: PathLike | BinaryIO) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(source) as archive:
            return archive.infolist()
    except Exception:  # a damaged archive can raise nearly anything
        return []
