"""Every stored format: its version, and how a file or a folder of it is told from the others."""

import os
import re
import zipfile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from war_env.errors import InputError


class Format(NamedTuple):
    name: str
    version: int

    def check(self, found: object) -> None:
        """The caller says which file it was."""
        if found != self.version:
            raise InputError(
                f"it has format {found} and this release reads format {self.version} "
                f"of {self.name}: upgrade war-env"
            )


AGENT = Format("a saved network", 1)
ONNX_AGENT = Format("an ONNX agent", 1)  # the record in its metadata
SOLUTION = Format("a solution or a best response", 1)
MODULE_WEIGHTS = Format("a module's weights", 1)  # inside its run's zips
RUN = Format("a run", 1)  # its run.json, scores.json and metrics.csv
SWEEP = Format("a sweep", 1)
REPORT = Format("a report", 1)
RECORDING = Format("a recording", 1)
REPLAY_PAGE = Format("a replay page", 1)

CHECKPOINT = "a run's checkpoint"
CRITIC = "a critic without its policy"
SB3_ZIP = "a Stable-Baselines3 zip"
TORCH_FILE = "a torch file"
STATISTICS = "a VecNormalize file"
RUN_RECORD = "a run's record"
SWEEP_SUMMARY = "a sweep's summary"
RUN_FOLDER = "a run's folder"
SWEEP_FOLDER = "a sweep's folder"

# In each table the first match decides.
_BY_ENTRY = {"run.json": RUN_FOLDER, "sweep.json": SWEEP_FOLDER}
_BY_MEMBER = {
    r"histories\.npy": SOLUTION.name,
    r"final_observations\.npy": RECORDING.name,
    r"dense_0_weights\.npy": AGENT.name,
    r"critic_0_weights\.npy": CRITIC,
    r"war_env/progress\.json": CHECKPOINT,
    r"policy\.pth": SB3_ZIP,
    r".*/data\.pkl": TORCH_FILE,
}
_BY_START = {
    rb'\{\s*"format": \d+,\s*"algo"': RUN_RECORD,
    rb'\{\s*"format": \d+,\s*"kind": "sweep"': SWEEP_SUMMARY,
    rb'\{\s*"format": \d+,\s*"kind"|(method,run,)?agent,opponent,|\\begin\{tabular': REPORT.name,
    rb"\s*<!(?i:doctype html)>.*default-src 'none'": "a report's or a replay's page",
    rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": ONNX_AGENT.name,  # its first two fields
    rb"\x80.{,32}stable_baselines3\.common\.vec_env\.vec_normalize": STATISTICS,
}
_KEPT_IN = {RUN_RECORD: RUN_FOLDER, CHECKPOINT: RUN_FOLDER, SWEEP_SUMMARY: SWEEP_FOLDER}


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """What a file or a folder is by its contents, or None if that cannot be told."""
    # Not Path's is_file, which raises on a long name.
    if not os.path.isfile(path):  # noqa: PTH113 (and a pipe must stay unread)
        held = (kind for name, kind in _BY_ENTRY.items() if os.path.isfile(Path(path, name)))  # noqa: PTH113
        return next(held, None)
    names = [member.filename for member in members_of(path)]
    for pattern, kind in _BY_MEMBER.items():
        if any(re.fullmatch(pattern, name) for name in names):
            return kind
    try:
        with Path(path).open("rb") as file:
            start = file.read(1024)
    except OSError:
        return None
    return next((kind for sign, kind in _BY_START.items() if re.match(sign, start, re.S)), None)


def refuse_other_kinds(path: str | os.PathLike[str], wanted: str, *also: str) -> None:
    """Name what was given in place of `wanted`. What cannot be told is left to its reader."""
    if (kind := kind_of(path)) not in (None, wanted, *also):
        advice = ": give its folder" if _KEPT_IN.get(str(kind)) in (wanted, *also) else ""
        raise InputError(f"{path} is {kind}, not {wanted}{advice}")


def members_of(source: str | os.PathLike[str] | BinaryIO) -> list[zipfile.ZipInfo]:
    """Empty for a file that is no archive."""
    try:
        with zipfile.ZipFile(source) as archive:
            return archive.infolist()
    except Exception:  # a damaged archive can raise nearly anything
        return []
