"""Agents as a user would write them. Each of the first four plays as `saver` does."""

import numpy as np

import war_env


def batch_saver(obs, masks):
    return np.where(war_env.decode(obs).at_war, masks.sum(1) - 1, 0)


@war_env.heuristic
def view_saver(view):
    return np.count_nonzero(view.hand) - 1 if view.at_war else 0


class PredictingSaver:
    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        view = war_env.decode(obs)
        return np.where(view.at_war, (view.hand > 0).sum(-1) - 1, 0), state


class MaskedSaver:
    def predict(self, obs, state=None, episode_start=None, deterministic=False, action_masks=None):
        assert action_masks.any(1).all(), "shown a game with nothing to play"
        return batch_saver(obs, action_masks), state


class Cycler:
    """Plays slots 0, 1, 2, 0, ... from the start of each game, by its carried state alone."""

    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        turns = np.where(episode_start, 0, -1 if state is None else state + 1)
        return turns % 3, turns


class Flaky:
    """Plays its lowest card until `answer` is set. Then it raises or returns that."""

    answer = None

    def __call__(self, obs, masks):
        if isinstance(self.answer, Exception):
            raise self.answer
        return np.full(len(obs), 0 if self.answer is None else self.answer)
