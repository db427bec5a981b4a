"""What a gate found."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

Outcome = Literal["failed", "undecided", "passed"]
EXIT_CODES: dict[Outcome, int] = {"failed": 1, "undecided": 3, "passed": 0}


@dataclass(frozen=True)
class Finding:
    task: str
    agent: str
    outcome: Outcome
    detail: str


@dataclass(frozen=True)
class Verdict:
    gate: str
    findings: list[Finding]
    """One finding for each task-agent pair."""
    changes: pd.DataFrame
    """The figures behind the findings."""
    notes: list[str] = field(default_factory=list)
    seeds_needed: int | None = None
    """Seeds a side that would decide the pairs which have too few."""

    @property
    def outcome(self) -> Outcome:
        found = {finding.outcome for finding in self.findings}
        return next(outcome for outcome in EXIT_CODES if outcome in found)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __bool__(self) -> bool:
        """So that `assert farroom.check(...)` can fail."""
        return self.passed

    @property
    def headline(self) -> str:
        count = sum(finding.outcome == self.outcome for finding in self.findings)
        text = (
            f"{self.gate} gate {self.outcome} in {count} of {len(self.findings)} task-agent pairs."
        )
        if self.seeds_needed:
            text += f" {self.seeds_needed} seeds a side are needed to detect a collapse."
        return text
