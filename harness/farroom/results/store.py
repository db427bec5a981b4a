"""The layout of a run folder, and reading and writing it."""

from dataclasses import dataclass
from pathlib import Path

from farroom.results.records import Claim, TrialRecord

RECORD = "trial.json"
EPISODES = "episodes.parquet"
VISITS = "visits.json"
ATLAS = "atlas.png"
POLICY = "policy.pt"
LOG = "log.txt"


@dataclass(frozen=True)
class StoredTrial:
    record: TrialRecord
    folder: Path


@dataclass(frozen=True)
class StoredRun:
    """A run folder's current trials. Superseded ones stay on disk and are not among them."""

    suite: str
    claims: list[Claim]
    trials: list[StoredTrial]
