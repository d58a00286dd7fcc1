"""Every stored format, and the one check of a file's version."""

from typing import NamedTuple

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
SOLUTION = Format("a solution or a best response", 1)
RUN = Format("a run", 1)  # its run.json and scores.json
SWEEP = Format("a sweep", 1)
REPORT = Format("a report", 1)
RECORDING = Format("a recording", 1)
REPLAY_PAGE = Format("a replay page", 1)
