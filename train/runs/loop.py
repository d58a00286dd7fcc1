"""One run from start to finish: learn, and between updates score, update the league and save.

Under `torchrun` each rank runs this loop, and takes the same decisions. Only the first writes.
"""

import contextlib
import json
import tempfile
import time
from collections import ChainMap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import make_agent, make_agents
from war_env.agents.mixture import members_of
from war_env.agents.network import Network
from war_env.arena.evaluate import evaluate
from war_env.files import write_bytes, write_text
from war_env.formats import RUN
from war_env.train.league import League
from war_env.train.learners.base import SharedLearner, derived_seed
from war_env.train.run_folder import Run
from war_env.train.runs.checkpoint import load_checkpoint, save_checkpoint, save_model
from war_env.train.runs.claim import record_stop
from war_env.train.runs.curves import Scores, plot_curves
from war_env.train.runs.logs import MetricsTable, event_log
from war_env.train.runs.metrics import Meter, OnMetrics
from war_env.train.runs.opponents import built_in_names
from war_env.train.runs.ranks import joined
from war_env.train.settings import Settings

_SCORING_SEED = 2**40  # apart from the seeds that people report results on
_REPORT_STEPS = 4096  # a report hands over the generators, which would slow DQN's tiny updates


class _StopError(Exception):
    """Leaves a learner between two updates."""


class Trainer:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        opponents: Sequence[Agent],
        progress: Callable[[int, str], None],
        start: Network | None = None,
        on_metrics: OnMetrics | None = None,
    ) -> None:
        self.run, self.settings, self.opponents, self.ranks = run, settings, opponents, joined()
        # A score against itself would say nothing.
        self.baselines = opponents or make_agents(SIMPLE, settings.rules)
        self.learner = settings.for_ranks(self.ranks.size).learner(opponents, self._seed())
        met = *settings.opponents, *built_in_names(opponents), *["league"] * settings.league
        earlier = start.trained_against if start else ()
        self.learner.trained_against = tuple(dict.fromkeys(met + earlier))
        self.league = (
            League(opponents, settings.rules, settings.sparring_weight) if settings.league else None
        )
        self.scores: Scores = []
        resumes = self.ranks.first(run.has_checkpoint)
        if resumes and self.ranks.is_first:
            self._load(run.checkpoint, run.champions()[0])
        elif start:
            self.learner.start_from(start)
        if self.ranks.size > 1:
            cast(SharedLearner, self.learner).share(self.ranks)
            self._copy_first_rank()
        if resumes:  # new deals, not the first ones over again
            self.learner.set_random_seed(self._seed(self.steps))
        self._progress, self._on_metrics = progress, on_metrics
        self._games: list[tuple[int, int, int]] = []  # of which the league is yet to be told
        self._meter, self._table = Meter(self.ranks, self.steps), MetricsTable(run.metrics)
        self._may_stop, self._stopped = self.ranks.first(on_metrics is not None), False
        self._failure: Exception | None = None  # what `on_metrics` raised
        self._previous_steps = self.steps
        self._saved_at = time.monotonic()

    @property
    def steps(self) -> int:
        return self.learner.num_timesteps

    def train(self) -> None:
        with contextlib.ExitStack() as files:
            if self.ranks.is_first:
                self._table.keep_up_to(self.steps)
                self._log = files.enter_context(event_log(self.run.tensorboard, self.steps))
            if self.steps < self.settings.steps:
                self._set_opponents()
                with contextlib.suppress(_StopError):
                    self.learner.learn(self.settings.steps, self._between_updates, self._meter.note)
                self._record_games()
            if not self.scores or self.scores[-1]["steps"] < self.steps:
                self._report(scored=True)
        if self.ranks.is_first:
            self._save_and_plot()
            if self.steps < self.settings.steps:
                record_stop(self.run, self.steps)
            save_model(self.run.model, self.learner)
            self.learner.snapshot().save(self.run.agent)
        self.ranks.gather(None)  # so that no rank returns before the files are there
        self._show_progress()
        if self._failure:
            raise self._failure

    def _seed(self, *numbers: int) -> int:
        """Each rank has its own deals and samples."""
        seed = derived_seed(self.settings.seed, *numbers)
        return derived_seed(seed, self.ranks.rank) if self.ranks.rank else seed

    def _copy_first_rank(self) -> None:
        """By way of a checkpoint, so that machines need not share a disk."""
        with tempfile.TemporaryDirectory(prefix="war-env-") as folder:
            file = Path(folder, "rank-0.zip")
            if self.ranks.is_first:
                save_checkpoint(file, self.learner, self.scores, self.league)
                self.ranks.first(file.read_bytes())
            else:
                write_bytes(file, self.ranks.first(b""))
                self._load(file)

    def _load(self, file: Path, champion: str = "") -> None:
        self.scores = load_checkpoint(file, self.learner, self.league, champion)

    def _between_updates(self) -> None:
        settings = self.settings
        scored = self._passed(max(settings.steps // settings.score_points, 1))
        is_due = self._passed(min(settings.steps // 1000, _REPORT_STEPS) or 1)
        is_start = self._previous_steps == self.steps
        if is_start:
            self._meter.restart(self.steps)
        if scored or is_due:
            self._report(scored)
        if self._stopped:
            raise _StopError
        self._update_league()
        if self.ranks.is_first:
            if scored:
                self._save_and_plot()
            elif time.monotonic() - self._saved_at >= settings.checkpoint_seconds:
                self._save()
        self._previous_steps = self.steps
        if is_start or is_due:
            self._show_progress()

    def _passed(self, interval: int) -> bool:
        return self.steps // interval > self._previous_steps // interval

    def _update_league(self) -> None:
        if self.league:
            self._record_games()
            if self._passed(self.settings.snapshot_every):
                self.league.admit("past", self.steps, self.learner.snapshot())
            if self.settings.exploiter_steps and self._passed(self.settings.exploiter_every):
                self.league.admit("exploiter", self.steps, self._train_exploiter())
            self._set_opponents()

    def _record_games(self) -> None:
        """Of all ranks' games, in one order, so that their leagues stay the same."""
        if self.league:
            for games in self.ranks.gather(self._games):
                for game in games:
                    self.league.record(*game)
            self._games.clear()

    def _set_opponents(self) -> None:
        """The learner meets a mixture's members, which is faster. To the league they are one."""
        league = self.league
        agents = league.agents if league else self.opponents
        shares = league.weights() if league else [1.0] * len(agents)
        parts = [(index, *part) for index, agent in enumerate(agents) for part in members_of(agent)]

        def on_game(part: int, result: int, turns: int) -> None:
            if league:
                self._games.append((parts[part][0], result, turns))

        weights = [shares[index] * weight for index, _, weight in parts]
        self.learner.set_opponents([member for _, member, _ in parts], weights, on_game)

    def _train_exploiter(self) -> Network | OnnxPolicy:
        """A best response to the learner as it stands, with the learner's weights as a start."""
        target = make_agent(self.learner.snapshot())
        exploiter = self.learner.exploiter(target, self._seed(self.steps, 1))
        exploiter.learn(self.settings.exploiter_steps, lambda: None, lambda *_: None)
        return exploiter.snapshot()

    def _report(self, scored: bool) -> None:
        """Log the metrics, and ask `on_metrics` whether to go on."""
        metrics = self._meter.read(self.steps)
        if scored:
            metrics |= {f"score/{name}": score for name, score in self._score().items()}
        if self.ranks.is_first:
            self._log(self.steps, metrics)
            self._table.add(self.steps, metrics)
            if self._on_metrics and not self._stopped:
                try:
                    answer = self._on_metrics({"steps": self.steps, **metrics})
                except Exception as error:  # such as Optuna's TrialPruned
                    answer, self._failure = True, error
                self._stopped = answer is True or answer is np.True_
        if self._may_stop:
            self._stopped = self.ranks.first(self._stopped)

    def _score(self) -> dict[str, float]:
        """The ranks divide the opponents between them."""
        settings, agent = self.settings, make_agent(self.learner.snapshot())
        match = settings.score_games, _SCORING_SEED + self.steps, settings.rules
        named = {opponent.name: opponent for opponent in self.baselines}
        own = {
            name: evaluate(agent, named[name], *match, num_threads=settings.threads).score
            for name in list(named)[self.ranks.rank :: self.ranks.size]
        }
        found = ChainMap(*self.ranks.gather(own))
        self.scores.append({"steps": self.steps, "scores": {name: found[name] for name in named}})
        return self.scores[-1]["scores"]

    def _save(self) -> None:
        self._table.save()  # first, since a resume can drop rows but not make them up
        save_checkpoint(self.run.checkpoint, self.learner, self.scores, self.league)
        self._saved_at = time.monotonic()

    def _save_and_plot(self) -> None:
        self._save()
        run, settings = self.run, self.settings
        write_text(run.scores, json.dumps({"format": RUN.version, "points": self.scores}) + "\n")
        plot_curves(run.curves, self.scores, f"{settings.algo}, seed {settings.seed}")

    def _show_progress(self) -> None:
        latest = self.scores[-1]["scores"] if self.scores else {}
        worst = min(latest, key=latest.__getitem__, default=None)
        note = "" if worst is None else f"worst: {latest[worst]:.0%} against {worst}"
        self._progress(min(self.steps, self.settings.steps), note)
