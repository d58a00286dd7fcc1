"""A `Position` as OpenSpiel's state."""

from collections.abc import Callable

import pyspiel

from war_env.envs.open_spiel.position import Position


class WarState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: pyspiel.Game) -> None:
        super().__init__(game)
        self.position: Position = game.start

    def current_player(self) -> int:
        if self.position.waiting:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL) if self.is_terminal() else len(self.position.chosen)

    def is_terminal(self) -> bool:
        return self.position.result is not None

    def returns(self) -> list[float]:
        result = self.position.result or 0
        return [float(result), float(-result)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return self.position.chance_outcomes()

    def resample_from_infostate(self, player_id: int, sampler: Callable[[], float]) -> "WarState":
        """A state that this seat cannot tell from this one. Its `history()` starts afresh."""
        state = WarState(self.get_game())
        state.position = self.position.resampled(player_id, sampler)
        return state

    def _legal_actions(self, player: int) -> list[int]:
        return list(range(self.position.slots(player)))

    def _apply_action(self, action: int) -> None:
        self.position = self.position.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return self.position.name_of(action) if player < 0 else f"slot {action}"

    def __str__(self) -> str:
        return str(self.position)
