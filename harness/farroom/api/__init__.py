"""The contract between the harness, agents and environments."""

from farroom.api.agent import (
    Actor,
    Agent,
    AgentConfig,
    Context,
    Diagnostics,
    Policy,
    TrainingEnvironment,
    Transitions,
)
from farroom.api.config import Config, Fraction
from farroom.api.environment import Atlas, Blueprint, Environment, Facts, Setup, Spaces, Step
from farroom.api.files import TextFile
from farroom.api.grants import PLACING, Grant, TrueState
from farroom.api.graphs import Replayed, can_sync
from farroom.api.randomness import stream_seed
from farroom.api.state import Stateful

__all__ = [
    "PLACING",
    "Actor",
    "Agent",
    "AgentConfig",
    "Atlas",
    "Blueprint",
    "Config",
    "Context",
    "Diagnostics",
    "Environment",
    "Facts",
    "Fraction",
    "Grant",
    "Policy",
    "Replayed",
    "Setup",
    "Spaces",
    "Stateful",
    "Step",
    "TextFile",
    "TrainingEnvironment",
    "Transitions",
    "TrueState",
    "can_sync",
    "stream_seed",
]
