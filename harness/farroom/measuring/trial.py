"""One task, one agent and one seed, from the first step to the figures."""

import math
from contextlib import closing, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch

from farroom.api import (
    PLACING,
    Agent,
    AgentConfig,
    Config,
    Context,
    Environment,
    Policy,
    Setup,
    stream_seed,
)
from farroom.measuring.demonstrations import Demonstrations, random_play, record
from farroom.measuring.evaluation import Evaluation, copies_for, play
from farroom.measuring.halves import Halves
from farroom.measuring.meter import AgentView, BudgetSpent, Meter
from farroom.measuring.outcome import Outcome, distinct, episode_table, mapped, total_visits
from farroom.measuring.tally import NEVER, Tally
from farroom.measuring.telemetry import Telemetry
from farroom.measuring.trajectory import Trajectory, play_through, playback_setup
from farroom.results.records import AGENT_PREFIX, CurvePoint, Figures


@dataclass(frozen=True)
class TrialSpec:
    environment: type[Environment]
    environment_config: Config
    agent: type[Agent]
    agent_config: AgentConfig
    seed: int
    steps: int
    evaluation: Evaluation
    demonstrations: int
    device: torch.device
    cores: int = 1
    cuda_graphs: bool = False
    overlap: bool = False
    recorded: Demonstrations | None = None
    """Demonstrations from a file, in place of the expert's."""


class Trial:
    """Call `advance` until it returns False, then `finish`. Checkpoints fall between the calls."""

    def __init__(self, spec: TrialSpec) -> None:
        self._started = perf_counter()
        self.spec = spec
        self.curve: list[CurvePoint] = []
        self._blueprint = spec.environment.blueprint(spec.environment_config)
        self._diagnostics: dict[str, float] = {}
        self._episodes_restarted = False
        count = spec.evaluation.evaluation_marks
        self._marks = sorted({spec.steps * k // count for k in range(1, count)} - {0})
        torch.set_num_threads(spec.cores)
        on_card = spec.device.type == "cuda"
        if on_card and spec.device.index is not None:
            torch.cuda.set_device(spec.device)

        needs, spaces = spec.agent.needs, self._blueprint.spaces
        shown = blunders = None
        if "demonstrations" in needs and spec.recorded is not None:
            shown = spec.recorded.to(spec.device)
        elif needs & {"demonstrations", "videos"}:
            shown = self._record("demonstrations", None)
        if "videos" in needs:
            player = random_play(spaces, stream_seed(spec.seed, "blunderer"))
            blunders = self._record("blunders", player).transitions
        self._demonstrations = shown
        copies = min(spec.agent_config.copies, spec.steps)
        setup = self._setup("training", copies)
        overlap = spec.overlap and not (self._blueprint.tensor_program or needs & PLACING)
        if overlap and copies > 1:
            self._env: Environment = Halves(spec.environment, spec.environment_config, setup)
        else:
            self._env = spec.environment(spec.environment_config, setup)
        self._meter = Meter(
            self._env,
            self._blueprint,
            spec.steps,
            show_reward=spec.agent.sees_reward,
            cuda_graphs=spec.cuda_graphs,
            after_steps=self._evaluate_at_marks,
        )
        self._view = AgentView(self._meter)
        seed = stream_seed(spec.seed, "agent")
        torch.manual_seed(seed)
        context = Context(
            spaces=spaces,
            copies=copies,
            budget=spec.steps,
            seed=seed,
            device=spec.device,
            demonstrations=shown.transitions if shown else None,
            cuda_graphs=spec.cuda_graphs and on_card,
            blunders=blunders,
        )
        self.agent = spec.agent(spec.agent_config, context)
        self._telemetry = Telemetry(spec.device) if on_card else None

    @property
    def steps(self) -> int:
        return self._meter.steps

    @property
    def resumable(self) -> bool:
        return bool(self.agent.saved) or type(self.agent).state_dict is not Agent.state_dict

    def _setup(self, use: str, copies: int) -> Setup:
        spec, evaluation = self.spec, use == "evaluation"
        return Setup(
            copies,
            stream_seed(spec.seed, use),
            spec.device,
            evaluation=evaluation,
            cores=spec.cores,
            demonstration=use in ("demonstrations", "blunders"),
            grants=frozenset() if evaluation else spec.agent.needs,
        )

    def _environment_for(self, use: str, episodes: int) -> closing[Environment]:
        setup = self._setup(use, copies_for(episodes, self._blueprint))
        return closing(self.spec.environment(self.spec.environment_config, setup))

    def _record(self, use: str, player: Policy | None) -> Demonstrations:
        spec = self.spec
        episodes = spec.agent.demonstrations_taken(spec.agent_config, spec.demonstrations)
        with self._environment_for(use, episodes) as env:
            return record(env, self._blueprint, episodes, player)

    def advance(self) -> bool:
        """Run one iteration, if training is not over. Returns whether another is due."""
        if not self._training:
            return False
        clock = self._meter.clock
        clock.lap("idle")
        with suppress(BudgetSpent):
            diagnostics = self.agent.iterate(self._view)
            self._diagnostics = {name: float(value) for name, value in diagnostics.items()}
        clock.lap("learning")
        self._meter.read()
        for name, value in self._diagnostics.items():
            if not math.isfinite(value):
                raise FloatingPointError(f"the agent's {name} is {value} at step {self.steps:,}")
        return self._training

    @property
    def _training(self) -> bool:
        return self._meter.remaining > 0 and not self.agent.finished

    def _evaluate(self) -> Tally:
        spec, clock = self.spec, self._meter.clock
        episodes = spec.evaluation.evaluation_episodes
        cards = [spec.device] if spec.device.type == "cuda" else []
        with torch.random.fork_rng(cards), self._environment_for("evaluation", episodes) as env:
            torch.manual_seed(stream_seed(spec.seed, "evaluation policy"))
            played = play(env, self._blueprint, self.agent.policy(), episodes)
        clock.lap("evaluation")
        return played

    def _evaluate_at_marks(self) -> None:
        """The policy at a mark is the one that was acting when the mark was passed."""
        due = [mark for mark in self._marks[len(self.curve) :] if mark <= self.steps]
        if due:
            tally = self._meter.read()
            played = self._evaluate()
            for mark in due:
                rooms = tally.rooms.entered_by(mark) if tally.rooms else None
                cells = tally.cells.entered_by(mark) if tally.cells else None
                self.curve.append(self._point(mark, played, rooms, cells))

    def _point(self, step: int, played: Tally, rooms: int | None, cells: int | None) -> CurvePoint:
        episodes = played.episodes()
        assessed = {} if played.outcomes is None else self._env.assess(played.outcomes)
        return CurvePoint(
            step=step,
            score=episodes["score"].mean(),
            success=episodes["success"].mean() if self._blueprint.has_success else None,
            rooms=rooms,
            cells=cells,
            training_s=self._meter.clock.training_seconds(),
            metrics={**(self._meter.tally.metrics() or played.metrics()), **assessed},
            diagnostics=self._diagnostics,
        )

    def finish(self) -> Outcome:
        """Evaluate the final policy and gather everything."""
        tally, clock, shown = self._meter.read(), self._meter.clock, self._demonstrations
        clock.lap("idle")
        played = self._evaluate()
        rooms, cells = (
            total_visits(tally.rooms, played.rooms),
            total_visits(tally.cells, played.cells),
        )
        last_step = self.steps if self._meter.remaining else self.spec.steps
        final = self._point(last_step, played, distinct(rooms), distinct(cells))
        rate = self.steps / final.training_s if self.steps else None
        asks = "expert_queries" in self.spec.agent.needs
        trajectory = self._trajectory()
        said = {AGENT_PREFIX + name: float(value) for name, value in self.agent.report().items()}
        figures = Figures(
            steps=self.steps,
            score=final.score,
            success=final.success,
            episodes=self.spec.evaluation.evaluation_episodes,
            rooms=final.rooms,
            cells=final.cells,
            first_reward_step=None if tally.first_reward_step == NEVER else tally.first_reward_step,
            steps_per_s=rate,
            frames_per_s=rate and rate * self._blueprint.frames_per_step,
            wall_s=perf_counter() - self._started,
            environment_s=clock.seconds("environment"),
            acting_s=clock.seconds("acting") or None,
            learning_s=clock.seconds("learning"),
            evaluation_s=clock.seconds("evaluation"),
            demonstrations=shown.episodes if shown else None,
            demonstration_steps=len(shown.transitions.action) if shown else None,
            expert_score=shown.score if shown else None,
            expert_success=shown.success if shown else None,
            expert_queries=self._meter.expert_queries if asks else None,
            state_resets=self._meter.state_resets,
            trajectory_score=sum(trajectory.rewards) if trajectory else None,
            trajectory_steps=len(trajectory.rewards) if trajectory else None,
            metrics=final.metrics | said,
        ).model_copy(update=self._telemetry.stop() if self._telemetry else None)
        atlas = self._env.atlas()
        return Outcome(
            figures=figures,
            curve=[*(point for point in self.curve if point.step < last_step), final],
            episodes=episode_table(tally, played, has_success=self._blueprint.has_success),
            visits=None if atlas is None or cells is None else mapped(atlas, cells, self.agent),
            atlas=atlas.picture if atlas else None,
            policy_state=self.agent.policy_state(),
            episodes_restarted=self._episodes_restarted,
            trajectory=trajectory,
        )

    def _trajectory(self) -> Trajectory | None:
        actions = self.agent.trajectory()
        if actions is None or not len(actions):
            return None
        spec = self.spec
        with closing(spec.environment(spec.environment_config, playback_setup(spec.seed))) as env:
            return play_through(env, actions)

    def state_dict(self) -> dict[str, Any]:
        on_card = self._telemetry is not None
        return {
            "agent": self.agent.state_dict(),
            "meter": self._meter.state_dict(),
            "curve": [point.model_dump() for point in self.curve],
            "diagnostics": self._diagnostics,
            "wall_s": perf_counter() - self._started,
            "generator": torch.get_rng_state(),
            "card_generator": torch.cuda.get_rng_state(self.spec.device) if on_card else None,
            "telemetry": self._telemetry.state_dict() if self._telemetry else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.agent.load_state_dict(state["agent"])
        self._meter.load_state_dict(state["meter"])
        self.curve = [CurvePoint.model_validate(point) for point in state["curve"]]
        self._diagnostics = state["diagnostics"]
        self._started -= state["wall_s"]
        self._episodes_restarted = not self._blueprint.restorable
        torch.set_rng_state(state["generator"].cpu())
        if self._telemetry is not None:
            torch.cuda.set_rng_state(state["card_generator"].cpu(), self.spec.device)
            self._telemetry.load_state_dict(state["telemetry"])

    def close(self) -> None:
        if self._telemetry is not None:
            self._telemetry.stop()
        self._env.close()
