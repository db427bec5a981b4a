"""The contract between the harness, agents and environments."""

from farroom.api.agent import (
    Actor,
    Agent,
    AgentConfig,
    Context,
    Diagnostics,
    Extras,
    Policy,
    RecurrentActor,
    TrainingEnvironment,
    Transitions,
)
from farroom.api.capabilities import (
    HasIntrinsicReward,
    HasRecoveredReward,
    HasReport,
    HasTrajectory,
    LoadsPolicy,
)
from farroom.api.compiling import tracing
from farroom.api.config import Config, Fraction
from farroom.api.environment import (
    Atlas,
    Blueprint,
    Environment,
    Facts,
    Picture,
    Setup,
    Spaces,
    Step,
)
from farroom.api.files import TextFile
from farroom.api.grants import PLACING, Grant, TrueState
from farroom.api.randomness import stream_seed
from farroom.api.runner import Backend, StepRunner, can_sync
from farroom.api.state import Stateful

__all__ = [
    "PLACING",
    "Actor",
    "Agent",
    "AgentConfig",
    "Atlas",
    "Backend",
    "Blueprint",
    "Config",
    "Context",
    "Diagnostics",
    "Environment",
    "Extras",
    "Facts",
    "Fraction",
    "Grant",
    "HasIntrinsicReward",
    "HasRecoveredReward",
    "HasReport",
    "HasTrajectory",
    "LoadsPolicy",
    "Picture",
    "Policy",
    "RecurrentActor",
    "Setup",
    "Spaces",
    "Stateful",
    "Step",
    "StepRunner",
    "TextFile",
    "TrainingEnvironment",
    "Transitions",
    "TrueState",
    "can_sync",
    "stream_seed",
    "tracing",
]
