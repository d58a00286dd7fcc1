"""Render modes, shared by every env. Drawing is imported only when a frame is asked for."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from war_env.engine.game import Game
from war_env.engine.scene import Scene
from war_env.errors import one_of

if TYPE_CHECKING:
    from war_env.drawing.window import Window

RENDER_MODES = ("ansi", "human", "rgb_array")
FRAMES_PER_SECOND = 2


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class Renderer:
    """Draws from a game's `Scene`, so no frame can show a hidden card."""

    def __init__(self, mode: str | None) -> None:
        self.mode = mode if mode is None else one_of("render_mode", mode, RENDER_MODES)

    def __getstate__(self) -> dict[str, Any]:
        """A copy looks for a display afresh, since it may be on another machine."""
        return {"mode": self.mode}

    def render(self, game: Game, seat: int = 0) -> Any:
        if self.mode == "ansi":
            from war_env.drawing.text import table_text

            return table_text(game.scene(seat)).plain + "\n"
        if self.mode == "rgb_array":
            from war_env.drawing.picture.table import table_image

            return np.array(table_image(game.scene(seat)))
        if self.mode == "human":
            self._show(game.scene(seat))
        return None

    def close(self) -> None:
        if window := vars(self).pop("_window", None):
            window.close()

    @functools.cached_property
    def _window(self) -> "Window | None":
        from war_env.drawing.window import Window, can_open_window

        return Window(FRAMES_PER_SECOND) if can_open_window() else None

    def _show(self, scene: Scene) -> None:
        from war_env.drawing.picture.table import table_image
        from war_env.drawing.terminal import Terminal
        from war_env.drawing.text import table_text

        if self._window:
            self._window.show(table_image(scene))
        else:
            terminal = Terminal()
            terminal.show(table_text(scene, symbols=terminal.symbols), end="\n\n")
