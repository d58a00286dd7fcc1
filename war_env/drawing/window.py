"""A window that shows pictures at a steady pace, through pygame."""

import os
import sys
import time

from PIL import Image

_UNSEEN_DRIVERS = ("dummy", "offscreen")  # what SDL falls back on without a display


def can_open_window() -> bool:
    """True where pygame and a display exist, or where SDL_VIDEODRIVER names a driver that works."""
    chosen = bool(os.environ.get("SDL_VIDEODRIVER"))
    desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not (chosen or desktop or sys.platform in ("darwin", "win32")):
        return False
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would only shut the window
    try:
        import pygame

        pygame.display.init()
    except (ImportError, RuntimeError):  # pygame.error is a RuntimeError
        return False
    return chosen or pygame.display.get_driver() not in _UNSEEN_DRIVERS


class Window:
    """Pygame has one window for a process, so every `Window` draws on the same one."""

    def __init__(self, frames_per_second: float) -> None:
        self._period = 1 / frames_per_second
        self._next_frame = 0.0
        self._dismissed = False

    def show(self, picture: Image.Image) -> None:
        """Wait for this frame's time and show it, unless the person has shut the window."""
        import pygame

        if self._dismissed:
            return
        pygame.display.init()
        surface = pygame.display.get_surface()
        if surface is None:
            surface = pygame.display.set_mode(picture.size)
            pygame.display.set_caption("War")
        time.sleep(max(self._next_frame - time.monotonic(), 0))
        self._next_frame = time.monotonic() + self._period
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self._dismissed = True
            self.close()
            return
        surface.blit(pygame.image.frombuffer(picture.tobytes(), picture.size, "RGB"), (0, 0))
        pygame.display.flip()

    def close(self) -> None:
        import pygame

        pygame.display.quit()
