"""Sending a trial's diagnostics and evaluations to TensorBoard and Weights & Biases as it runs."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from farroom.measuring.diagnostics import POSITION, Row
from farroom.planning.suite_file import Suite
from farroom.results.records import CurvePoint, TrialRecord


def require_loggers(suite: Suite) -> None:
    """Raise now what would otherwise fail every trial."""
    settings = suite.settings
    for name in ("tensorboard", "wandb"):
        if getattr(settings, name) and not importlib.util.find_spec(name):
            raise suite.origin.error((name,), f"it is not installed. Run: pip install {name}")
    if settings.wandb:
        import wandb

        online = wandb.setup().settings.mode in ("online", "shared")
        if online and not wandb.login(prompt=False, verify=False):
            problem = "you are not logged in. Run `wandb login`, or set WANDB_MODE=offline."
            raise suite.origin.error(("wandb",), problem)
        wandb.teardown()  # Each trial starts a service of its own.


class Logger(ABC):
    _last_mark = -1

    @abstractmethod
    def write(self, step: int, scalars: Mapping[str, float]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def log_row(self, row: Row) -> None:
        """An agent that takes no steps is plotted against its iterations."""
        scalars = {f"agent/{name}": value for name, value in row.items() if name not in POSITION}
        self.write(int(row["step"] or row["iteration"]), scalars)

    def log_curve(self, curve: Sequence[CurvePoint]) -> None:
        """Write the evaluations that are new."""
        for point in curve:
            if point.step > self._last_mark:
                self._last_mark = point.step
                own = point.model_dump(
                    exclude={"step", "metrics", "diagnostics"}, exclude_none=True
                )
                self.write(point.step, own | point.metrics)

    def resume(self, rows: Sequence[Row], curve: Sequence[CurvePoint]) -> None:
        """Take up a trial that has these already."""
        self._last_mark = max((point.step for point in curve), default=-1)


class TensorBoardLogger(Logger):
    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), flush_secs=2)

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        for name, value in scalars.items():
            self._writer.add_scalar(name, value, step)

    def resume(self, rows: Sequence[Row], curve: Sequence[CurvePoint]) -> None:
        """The last attempt's files were deleted, so all is written again."""
        for row in rows:
            self.log_row(row)

    def close(self) -> None:
        self._writer.close()


class WandbLogger(Logger):
    """One run for each trial. A resumed trial continues its run."""

    def __init__(self, project: str, record: TrialRecord, started: str) -> None:
        import wandb

        names = record.model_dump(include={"suite", "task", "agent", "seed", "device"})
        self._run = wandb.init(
            project=project,
            id=record.run_key + "".join(filter(str.isdigit, started)),
            resume="allow",
            group=f"{record.task}/{record.agent}",
            name=f"{record.task}/{record.agent} seed {record.seed}",
            config=names | {"settings": record.agent_settings, "protocol": record.protocol},
            settings=wandb.Settings(console="off", silent=True),
        )
        self._run.define_metric("*", step_metric="step")

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        self._run.log({**scalars, "step": step})

    def close(self) -> None:
        import wandb

        self._run.finish()
        wandb.teardown()
