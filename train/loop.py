"""One run from start to finish: learn, and between updates score, update the league and save."""

import json
import time
from collections.abc import Callable, Sequence

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import make_agent, make_agents
from war_env.agents.network import Network
from war_env.arena.evaluate import evaluate
from war_env.files import write_text
from war_env.formats import RUN
from war_env.train.league import League
from war_env.train.learners.base import Log, derived_seed
from war_env.train.runs.checkpoint import load_checkpoint, save_checkpoint, save_model
from war_env.train.runs.curves import Scores, plot_curves
from war_env.train.runs.folder import Run
from war_env.train.runs.logs import event_log
from war_env.train.settings import Settings

_SCORING_SEED = 2**40  # apart from the seeds that people report results on
_PROGRESS_STEPS = 4096  # a report hands over the generators, which would slow DQN's tiny updates


class Trainer:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        opponents: Sequence[Agent],
        progress: Callable[[int, str], None],
        start: Network | None = None,
    ) -> None:
        self.run, self.settings = run, settings
        # A score against itself would say nothing.
        self.baselines = opponents or make_agents(SIMPLE, settings.rules)
        self.learner = settings.learner(opponents, derived_seed(settings.seed))
        self.league = (
            League(opponents, settings.rules, settings.sparring_weight) if settings.league else None
        )
        self.scores: Scores = []
        if run.checkpoint.is_file():
            self.scores = load_checkpoint(run.checkpoint, self.learner, self.league)
            # New deals, not the first ones over again.
            self.learner.set_random_seed(derived_seed(settings.seed, self.steps))
        elif start:
            self.learner.start_from(start)
        self._progress = progress
        self._previous_steps = self.steps
        self._saved_at = time.monotonic()

    @property
    def steps(self) -> int:
        return self.learner.num_timesteps

    def train(self) -> None:
        with event_log(self.run.tensorboard, self.steps) as log:
            if self.steps < self.settings.steps:
                self._seat_league()
                self.learner.learn(self.settings.steps, lambda: self._between_updates(log), log)
            if not self.scores or self.scores[-1]["steps"] < self.steps:
                self._score(log)
        self._save_and_report()
        save_model(self.run.model, self.learner)
        self.learner.network().save(self.run.agent)
        self._show_progress()

    def _between_updates(self, log: Log) -> None:
        settings = self.settings
        if self.league:
            if self._passed(settings.snapshot_every):
                self.league.admit("past", self.steps, self.learner.network())
            if settings.exploiter_steps and self._passed(settings.exploiter_every):
                self.league.admit("exploiter", self.steps, self._train_exploiter())
            self._seat_league()
        if self._passed(max(settings.steps // settings.score_points, 1)):
            self._score(log)
            self._save_and_report()
        elif time.monotonic() - self._saved_at >= settings.checkpoint_seconds:
            self._save()
        is_due = self._passed(min(settings.steps // 1000, _PROGRESS_STEPS) or 1)
        is_first, self._previous_steps = self._previous_steps == self.steps, self.steps
        if is_first or is_due:
            self._show_progress()

    def _passed(self, interval: int) -> bool:
        return self.steps // interval > self._previous_steps // interval

    def _seat_league(self) -> None:
        if self.league:
            self.learner.seat(self.league.agents, self.league.weights(), self.league.record)

    def _train_exploiter(self) -> Network:
        """A best response to the learner as it stands, with the learner's weights as a start."""
        seed = derived_seed(self.settings.seed, self.steps, 1)
        exploiter = self.learner.exploiter(make_agent(self.learner.network()), seed)
        exploiter.learn(self.settings.exploiter_steps, lambda: None, lambda *_: None)
        return exploiter.network()

    def _score(self, log: Log) -> None:
        settings, agent = self.settings, make_agent(self.learner.network())
        match = settings.score_games, _SCORING_SEED + self.steps, settings.rules
        scores = {
            opponent.name: evaluate(agent, opponent, *match, num_threads=settings.threads).score
            for opponent in self.baselines
        }
        self.scores.append({"steps": self.steps, "scores": scores})
        log(self.steps, {f"score/{name}": score for name, score in scores.items()})

    def _save(self) -> None:
        save_checkpoint(self.run.checkpoint, self.learner, self.scores, self.league)
        self._saved_at = time.monotonic()

    def _save_and_report(self) -> None:
        self._save()
        run, settings = self.run, self.settings
        write_text(run.scores, json.dumps({"format": RUN.version, "points": self.scores}) + "\n")
        plot_curves(run.curves, self.scores, f"{settings.algo}, seed {settings.seed}")

    def _show_progress(self) -> None:
        latest = self.scores[-1]["scores"] if self.scores else {}
        worst = min(latest, key=latest.__getitem__, default=None)
        note = "" if worst is None else f"worst: {latest[worst]:.0%} against {worst}"
        self._progress(min(self.steps, self.settings.steps), note)
