"""Learning curves for TensorBoard, written as they are measured."""

from collections.abc import Sequence
from pathlib import Path

from farroom.results.records import CurvePoint


class TensorBoardWriter:
    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # A resumed trial writes its whole curve again: the last attempt's files were deleted.
        self._writer = SummaryWriter(str(folder))
        self._last_step = -1

    def show(self, curve: Sequence[CurvePoint]) -> None:
        for point in curve:
            if point.step <= self._last_step:
                continue
            self._last_step = point.step
            scalars = point.model_dump(
                exclude={"step", "metrics", "diagnostics"}, exclude_none=True
            )
            scalars |= point.metrics | {f"agent/{k}": v for k, v in point.diagnostics.items()}
            for name, value in scalars.items():
                self._writer.add_scalar(name, value, point.step)
            self._writer.flush()

    def close(self) -> None:
        self._writer.close()
