"""Render modes, shared by every env. Drawing is imported only when a frame is asked for."""

from typing import Any

from war_env.engine.game import Game
from war_env.errors import one_of

RENDER_MODES = ("ansi", "human", "rgb_array")
FRAMES_PER_SECOND = 2


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class Renderer:
    def __init__(self, mode: str | None) -> None:
        self.mode = mode if mode is None else one_of("render_mode", mode, RENDER_MODES)

    def render(self, game: Game, seat: int = 0) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        pass
