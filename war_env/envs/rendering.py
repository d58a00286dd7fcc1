"""Render modes, shared by every env. Drawing is imported only when a frame is asked for."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from war_env.engine.scene import Scene

if TYPE_CHECKING:
    from war_env.drawing.window import Window

RENDER_MODES = ("ansi", "human", "rgb_array")
FRAMES_PER_SECOND = 2


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class Renderer:
    """Draws from a game's `Scene`, so no frame can show a hidden card."""

    def __getstate__(self) -> None:
        """A copy looks for a display afresh, since it may be on another machine."""

    def render(self, scene: Scene, mode: str) -> Any:
        from war_env.drawing.picture.table import table_image
        from war_env.drawing.terminal import Terminal
        from war_env.drawing.text import table_text

        if mode == "ansi":
            return table_text(scene).plain + "\n"
        if mode == "rgb_array":
            return np.array(table_image(scene))
        if self._window:
            self._window.show(table_image(scene))
        else:
            terminal = Terminal()
            terminal.show(table_text(scene, symbols=terminal.symbols), end="\n\n")
        return None

    def close(self) -> None:
        if window := vars(self).pop("_window", None):
            window.close()

    @functools.cached_property
    def _window(self) -> "Window | None":
        from war_env.drawing.window import Window, can_open_window

        return Window(FRAMES_PER_SECOND) if can_open_window() else None
