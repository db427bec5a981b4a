"""Whether an environment keeps the contract."""

import copy
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import torch
from torch import Tensor

from farroom.api import Blueprint, Config, Environment, Setup, Step
from farroom.conformance.comparing import (
    require,
    require_actions,
    require_same,
    require_tensor,
    through_a_file,
)
from farroom.conformance.tensor_programs import check_tensor_program
from farroom.planning.catalogue import load_class, reference_of
from farroom.planning.values import fitted

COPIES = 4


def configured(
    environment: type[Environment] | str, settings: Mapping[str, Any] | None
) -> tuple[type[Environment], Config]:
    table = dict(settings or {})
    if isinstance(environment, str):
        if environment.startswith("gym:"):
            environment, table["id"] = environment.split(":", 1)
        environment = load_class(reference_of("environments", environment), Environment)  # type: ignore[type-abstract]
    return environment, environment.Config.model_validate(fitted(table, environment.Config))


def check_environment(
    environment: type[Environment] | str,
    settings: Mapping[str, Any] | None = None,
    *,
    steps: int = 200,
) -> None:
    """Play random actions, and raise ConformanceError at the first breach of the contract.

    Auto-reset is checked only if an episode ends within `steps`, so set a short time limit.
    """
    kind, config = configured(environment, settings)
    blueprint = kind.blueprint(config)
    spaces, generator = blueprint.spaces, torch.Generator().manual_seed(0)
    actions = torch.stack([spaces.random_actions(COPIES, None, generator) for _ in range(steps)])

    with ExitStack() as stack:

        def build(copies: int = COPIES, first_copy: int = 0) -> tuple[Environment, Tensor]:
            setup = Setup(copies, 1, torch.device("cpu"), first_copy=first_copy)
            env = stack.enter_context(closing(kind(config, setup)))
            return env, env.reset()

        env, first = build()
        require_tensor(first, (COPIES, *spaces.shape), spaces.dtype, "the first observation")
        handed: list[Any] = [first]
        kept: list[Any] = [first.clone()]
        ages, middle = torch.zeros(COPIES, dtype=torch.int64), steps // 2
        for index, action in enumerate(actions):
            if index == middle:
                state = through_a_file(env.state_dict())
            step = env.step(action.clone())
            _check_step(step, blueprint)
            ages = (ages + 1) * ~(step.terminated | step.truncated)
            require(ages.max() < blueprint.horizon, "an episode outlasted the blueprint's horizon")
            handed.append(step)
            kept.append(copy.deepcopy(step))
        require_same(handed, kept, "a later step changed a tensor that an earlier one returned")

        env, first = build()
        again = [first, *map(env.step, actions)]
        require_same(again, kept, "the same seed and actions gave other steps")

        env, first = build(1, COPIES - 1)
        alone = [first[0], *(env.step(action[-1:]).observation[0] for action in actions)]
        together = [kept[0][-1], *(step.observation[-1] for step in kept[1:])]
        require_same(alone, together, "a copy must depend only on the seed and its own number")

        if blueprint.restorable:
            env, _ = build()
            env.load_state_dict(state)
            require_same(
                [env.step(action) for action in actions[middle:]],
                kept[1 + middle :],
                "a restored environment went on differently: list all that changes in `saved`, "
                "or say restorable=False in the blueprint",
            )

        if "state_resets" in blueprint.offers:
            env, _ = build()
            for action in actions[:middle]:
                env.step(action)
            snapshots = env.snapshot(torch.arange(COPIES))
            env, _ = build()
            env.restore(torch.ones(COPIES, dtype=torch.bool), snapshots, anew=False)
            problem = "a restored copy's snapshot differs from the one that it was given"
            require_same(env.snapshot(torch.arange(COPIES)), snapshots, problem)

        if blueprint.has_expert:
            env, _ = build()
            for action, expected in zip(actions, kept[1:], strict=True):
                require_actions(env.expert(), COPIES, spaces, "the expert's actions")
                require_same(env.step(action), expected, "asking the expert changed a later step")

        if blueprint.tensor_program:
            check_tensor_program(build()[0], actions)


def _check_step(step: Step, blueprint: Blueprint) -> None:
    spaces, facts = blueprint.spaces, step.facts
    for name in ("observation", "final_observation"):
        require_tensor(getattr(step, name), (COPIES, *spaces.shape), spaces.dtype, name)
    require_tensor(step.reward, (COPIES,), torch.float32, "reward")
    require_tensor(step.terminated, (COPIES,), torch.bool, "terminated")
    require_tensor(step.truncated, (COPIES,), torch.bool, "truncated")
    require(not (step.terminated & step.truncated).any(), "a step was terminated and truncated")
    going_on = ~(step.terminated | step.truncated)
    require(
        torch.equal(step.observation[going_on], step.final_observation[going_on]),
        "observation and final_observation may differ only where an episode ended",
    )
    require(
        (facts.success is not None) == blueprint.has_success,
        "facts.success must be given exactly when the blueprint says has_success",
    )
    if facts.success is not None:
        require_tensor(facts.success, (COPIES,), torch.bool, "facts.success")
    if facts.raw_reward is not None:
        require_tensor(facts.raw_reward, (COPIES,), torch.float32, "facts.raw_reward")
    places = (("room", facts.room, blueprint.rooms), ("cell", facts.cell, blueprint.cells))
    for name, place, count in places:
        if count is None:
            require(place is None, f"facts.{name} is given, but the blueprint has no {name}s")
        else:
            inside = place is not None and ((place >= 0) & (place < count)).all()
            require(inside, f"facts.{name} should be from 0 to {count - 1}: {place}")
    require(
        set(facts.metrics) == set(blueprint.metrics),
        f"the blueprint should list the metrics {list(facts.metrics)}",
    )
    for name, metric in facts.metrics.items():
        require(metric.shape == (COPIES,), f"the metric {name} should have one value for each copy")
