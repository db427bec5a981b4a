"""Checking that each claim of a suite can be tested."""

from collections.abc import Mapping

from pydantic import ConfigDict, ValidationError

from farroom.errors import nearest, require_known
from farroom.planning.agents import ResolvedAgent
from farroom.planning.suite_file import Key, Origin, Suite
from farroom.planning.tasks import Task
from farroom.results.columns import FIGURES, NEGATED_SCORE, metric_column
from farroom.results.records import AGENT_PREFIX, Claim

METRICS = [*FIGURES, "auc", "normalised", "solved_step", NEGATED_SCORE]

Pairs = Mapping[str, tuple[Task, ResolvedAgent]]
"""The suite's task-agent pairs, by "task/agent"."""


class _WrittenClaim(Claim):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def read_claim(suite: Suite, index: int) -> Claim:
    try:
        claim = Claim(**_WrittenClaim.model_validate(suite.settings.claims[index]).model_dump())
    except ValidationError as error:
        raise suite.origin.invalid(("claims", index), error, Claim) from None
    _check_shape(claim, suite.origin, ("claims", index))
    return claim


def read_claims(suite: Suite, pairs: Pairs) -> list[Claim]:
    claims = [read_claim(suite, index) for index in range(len(suite.settings.claims))]
    for index, claim in enumerate(claims):
        _check_names(claim, pairs, suite.origin, ("claims", index))
    return claims


def _check_shape(claim: Claim, origin: Origin, key: Key) -> None:
    given = set(claim.model_dump(exclude_none=True)) - {"text", "metric"}
    bounded = {"of"} < given - {"over"} <= {"of", "at_least", "at_most"}
    if given != {"higher", "lower"} and not bounded:
        raise origin.error(
            key,
            f"found {', '.join(sorted(given)) or 'nothing to test'}, but a claim has either "
            "`higher` and `lower`, or `of` with `at_least` or `at_most`.",
        )
    if claim.higher is not None and claim.higher == claim.lower:
        raise origin.error((*key, "lower"), "is the same as `higher`.")
    if claim.at_least is not None and claim.at_most is not None and claim.at_least > claim.at_most:
        raise origin.error((*key, "at_least"), "exceeds `at_most`, so the claim cannot hold.")
    for name, bound in (("at_least", claim.at_least), ("at_most", claim.at_most)):
        if claim.metric == "success" and not claim.over and not 0 <= (bound or 0) <= 1:
            raise origin.error((*key, name), f"found {bound:g}, but success is between 0 and 1.")


def _check_names(claim: Claim, pairs: Pairs, origin: Origin, key: Key) -> None:
    for side in ("higher", "lower", "of", "over"):
        if (name := getattr(claim, side)) is None:
            continue
        with origin.blame((*key, side)):
            require_known('the suite has no "task/agent"', [name], pairs)
        task, resolved = pairs[name]
        if resolved.unsuitable:
            raise origin.error((*key, side), f"{name} cannot run: it {resolved.unsuitable}.")
        blueprint = task.blueprint
        reported = (AGENT_PREFIX + name for name in getattr(resolved.agent, "reported", ()))
        known = [
            *METRICS,
            *map(metric_column, (*blueprint.metrics, *blueprint.assessments, *reported)),
        ]
        if claim.metric not in known:
            raise origin.error((*key, "metric"), f"unknown metric. {nearest(claim.metric, known)}")
        has = {"success": blueprint.has_success, "rooms": blueprint.rooms, "cells": blueprint.cells}
        if not has.get(claim.metric, True):
            raise origin.error((*key, "metric"), f"task {task.name} measures no {claim.metric}.")
