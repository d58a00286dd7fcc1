"""One run from start to finish: learn, and between updates score, tend the league and save."""

import json
import time
from collections.abc import Callable, Sequence

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.network import Network
from war_env.agents.sb3 import network_from_policy
from war_env.arena.evaluate import evaluate
from war_env.files import write_text
from war_env.train.checkpoint import load_checkpoint, save_checkpoint, save_model
from war_env.train.curves import Scores, plot_curves
from war_env.train.league import League
from war_env.train.learners.sb3 import TrainingEnv, derived_seed, learn, new_model, require_finite
from war_env.train.run_folder import FORMAT, Run
from war_env.train.settings import Settings

_SCORING_SEED = 2**40  # apart from the seeds that people report results on


class Trainer:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        opponents: Sequence[Agent],
        progress: Callable[[int, str], None],
    ) -> None:
        self.run, self.settings, self.opponents = run, settings, opponents
        self.env = TrainingEnv(settings, opponents)
        self.model = new_model(settings, self.env, derived_seed(settings.seed))
        self.league = League(opponents, settings.rules) if settings.league else None
        self.scores: Scores = []
        if self.league:
            self.env.on_game = self.league.record
        if run.checkpoint.is_file():
            self.scores = load_checkpoint(run.checkpoint, self.model, self.league)
            # New deals, not the first ones over again.
            self.model.set_random_seed(derived_seed(settings.seed, self.model.num_timesteps))
        self._progress = progress
        self._tended_at = self.model.num_timesteps
        self._saved_at = time.monotonic()

    def train(self) -> None:
        logger = Logger(None, [TensorBoardOutputFormat(str(self.run.tensorboard))])
        self.model.set_logger(logger)
        try:
            if self.model.num_timesteps < self.settings.steps:
                self._seat_league()
                learn(self.model, self.settings.steps, self._between_updates)
            if not self.scores or self.scores[-1]["steps"] < self.model.num_timesteps:
                self._score()
            self._save()
        finally:
            logger.close()
        self._report()
        save_model(self.run.model, self.model)
        self._network().save(self.run.agent)
        self._show_progress()

    def _between_updates(self) -> None:
        settings = self.settings
        if self.league:
            if self._passed(settings.snapshot_every):
                self.league.admit("past", self.model.num_timesteps, self._network())
            if settings.exploiter_steps and self._passed(settings.exploiter_every):
                self.league.admit("exploiter", self.model.num_timesteps, self._train_exploiter())
            self._seat_league()
        if self._passed(max(settings.steps // settings.score_points, 1)):
            self._score()
            self._save()
            self._report()
        elif time.monotonic() - self._saved_at >= settings.checkpoint_seconds:
            self._save()
        self._tended_at = self.model.num_timesteps
        self._show_progress()

    def _passed(self, interval: int) -> bool:
        return self.model.num_timesteps // interval > self._tended_at // interval

    def _network(self) -> Network:
        require_finite(self.model)
        return network_from_policy(self.model.policy, self.settings.rules)

    def _seat_league(self) -> None:
        if self.league:
            self.env.games.set_opponent(self.league.agents, self.league.weights())

    def _train_exploiter(self) -> Network:
        """A best response to the learner as it stands, with the learner's weights as a start."""
        settings = self.settings
        env = TrainingEnv(settings, [make_agent(self._network())])
        exploiter = new_model(
            settings, env, derived_seed(settings.seed, self.model.num_timesteps, 1)
        )
        exploiter.policy.load_state_dict(self.model.policy.state_dict())
        learn(exploiter, settings.exploiter_steps, lambda: None)
        return network_from_policy(exploiter.policy, settings.rules)

    def _score(self) -> None:
        settings, steps = self.settings, self.model.num_timesteps
        agent = make_agent(self._network())
        scores = {
            opponent.name: evaluate(
                agent,
                opponent,
                settings.score_games,
                _SCORING_SEED + steps,
                settings.rules,
                num_threads=1,
            ).score
            for opponent in self.opponents
        }
        self.scores.append({"steps": steps, "scores": scores})
        for name, score in scores.items():
            self.model.logger.record(f"score/{name}", score)
        self.model.logger.dump(steps)

    def _save(self) -> None:
        require_finite(self.model)  # never in place of a sound checkpoint
        save_checkpoint(self.run.checkpoint, self.model, self.scores, self.league)
        self._saved_at = time.monotonic()

    def _report(self) -> None:
        write_text(self.run.scores, json.dumps({"format": FORMAT, "points": self.scores}) + "\n")
        plot_curves(
            self.run.curves, self.scores, f"{self.settings.algo}, seed {self.settings.seed}"
        )

    def _show_progress(self) -> None:
        latest = self.scores[-1]["scores"] if self.scores else {}
        worst = min(latest, key=latest.__getitem__, default=None)
        note = "" if worst is None else f"worst: {latest[worst]:.0%} against {worst}"
        self._progress(min(self.model.num_timesteps, self.settings.steps), note)
