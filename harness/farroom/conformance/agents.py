"""Whether an agent keeps the contract."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import torch

from farroom.api import Agent, Environment, HasIntrinsicReward, Setup, Spaces, Transitions
from farroom.conformance.comparing import (
    ConformanceError,
    require,
    require_actions,
    require_same,
    require_tensor,
    through_a_file,
)
from farroom.conformance.environments import configured
from farroom.experts.saved_policy import restored
from farroom.measuring.actions import IllegalActionError
from farroom.measuring.demonstrations import random_play
from farroom.measuring.evaluation import Evaluation
from farroom.measuring.generators import own_streams, seed_generators
from farroom.measuring.meter import Meter
from farroom.measuring.stalls import StalledError
from farroom.measuring.trial import Trial, TrialSpec
from farroom.planning.catalogue import load_class, reference_of
from farroom.planning.values import fitted

CPU = torch.device("cpu")
PROBE_STEPS, PROBE_COPIES = 32, 4


def check_agent(
    agent: type[Agent] | str,
    settings: Mapping[str, Any] | None = None,
    *,
    env: type[Environment] | str = "maze",
    env_settings: Mapping[str, Any] | None = None,
    steps: int = 20_000,
) -> None:
    """Train briefly a few times, and raise ConformanceError at the first breach of the contract.

    `steps` must be enough for two iterations, and should be enough for learning to begin.
    """
    if isinstance(agent, str):
        agent = load_class(reference_of("agents", agent), Agent)  # type: ignore[type-abstract]
    kind, env_config = configured(env, env_settings)
    blueprint = kind.blueprint(env_config)
    config = agent.Config.resolve(fitted(dict(settings or {}), agent.Config), blueprint)
    obstacle = agent.unsuitable(config, blueprint.spaces)
    require(obstacle is None, f"the agent cannot run on this environment: {obstacle}")
    lacking = agent.needs - blueprint.offers
    if blueprint.has_expert:
        lacking -= {"demonstrations", "expert_queries"}
    require(
        not lacking, f"the agent needs an environment with an expert or grants: {sorted(lacking)}"
    )
    once = Evaluation(evaluation_episodes=2, evaluation_marks=1)
    spec = TrialSpec(kind, env_config, agent, config, 0, steps, once, 2, CPU)

    with _running_trials(), closing(Trial(spec)) as trial:
        iterations = 1
        while trial.advance():
            iterations += 1
        batch = _random_steps(spec)
        expected = _result(trial, batch)
        _check_outputs(trial, batch, blueprint.spaces)
        require_same(_trained(spec, batch), expected, "the same seed gave another result")
        often = replace(spec, evaluation=Evaluation(evaluation_episodes=2, evaluation_marks=3))
        require_same(_trained(often, batch), expected, "evaluating the policy changed training")
        if trial.resumable and blueprint.restorable:
            require(iterations > 1, f"{steps:,} steps are one iteration: too few to test resuming")
            with closing(Trial(spec)) as first_half:
                for _ in range(iterations // 2):
                    first_half.advance()
                state = through_a_file(first_half.state_dict())
            problem = "a resumed trial ended differently: list all that changes in `saved`"
            require_same(_trained(spec, batch, state), expected, problem)
        if policy_state := through_a_file(trial.agent.policy_state()):
            torch.manual_seed(1)
            loaded = restored(agent, config, blueprint.spaces, steps, CPU, policy_state)
            require_same(
                _behaviour(loaded, batch),
                expected["behaviour"],
                "an agent loaded from policy_state behaves differently",
            )


@contextmanager
def _running_trials() -> Iterator[None]:
    """A trial seeds the global generators and sets torch's threads; the caller gets both back."""
    threads = torch.get_num_threads()
    try:
        with own_streams(0):
            yield
    except (IllegalActionError, StalledError) as error:
        raise ConformanceError(str(error)) from error
    finally:
        torch.set_num_threads(threads)


def _trained(
    spec: TrialSpec, batch: Transitions, state: dict[str, Any] | None = None
) -> dict[str, Any]:
    with closing(Trial(spec)) as trial:
        if state is not None:
            trial.load_state_dict(state)
        while trial.advance():
            pass
        return _result(trial, batch)


def _result(trial: Trial, batch: Transitions) -> dict[str, Any]:
    state = through_a_file(trial.state_dict())
    result = {"agent": state["agent"], "counts": state["meter"]["counts"]}
    behaviour = _behaviour(trial.agent, batch)
    require_same(
        through_a_file(trial.agent.state_dict()),
        result["agent"],
        "calling the policy or intrinsic_reward changed the agent",
    )
    return result | {"behaviour": behaviour}


@torch.no_grad()
def _behaviour(agent: Agent, batch: Transitions) -> dict[str, Any]:
    seed_generators(0)
    policy = agent.policy()
    actions = [policy(*seen) for seen in zip(batch.observation, batch.first, strict=True)]
    reward = agent.intrinsic_reward(batch) if isinstance(agent, HasIntrinsicReward) else None
    return {"actions": actions, "intrinsic_reward": reward}


def _check_outputs(trial: Trial, batch: Transitions, spaces: Spaces) -> None:
    behaviour = _behaviour(trial.agent, batch)
    for action in behaviour["actions"]:
        require_actions(action, PROBE_COPIES, spaces, "the policy's actions")
    if (reward := behaviour["intrinsic_reward"]) is not None:
        require_tensor(reward, (PROBE_STEPS, PROBE_COPIES), torch.float32, "intrinsic_reward")


def _random_steps(spec: TrialSpec) -> Transitions:
    blueprint = spec.environment.blueprint(spec.environment_config)
    player, setup = (
        random_play(blueprint.spaces, 0),
        Setup(PROBE_COPIES, 0, CPU, grants=spec.agent.needs),
    )
    with closing(spec.environment(spec.environment_config, setup)) as env:
        return Meter(env, blueprint).collect(lambda *seen: (player(*seen), None), PROBE_STEPS)
