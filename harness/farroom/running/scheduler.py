"""Starting trials as resources allow, and handling how each ends."""

import os
import signal
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from farroom.results import store
from farroom.results.records import Figures, TrialRecord
from farroom.running import files
from farroom.running.folder import Job
from farroom.running.heartbeat import Phase
from farroom.running.pool import Attempt, Pool
from farroom.running.progress import Progress

GRACE_SECONDS = 10
"""How long a stopped trial may take to reach a checkpoint. Writing one may take longer."""
MOST_RETRIES = 3
"""How often a trial whose node was lost is restarted from any one checkpoint."""


@dataclass
class _RunningTrial:
    attempt: Attempt
    progress: tuple[int, int, int] = (0, 0, 0)
    changed: float = field(default_factory=monotonic)
    hung: bool = False
    warning: str = ""


class Scheduler:
    def __init__(
        self, pool: Pool, progress: Progress, hang_timeout: float, parent: int | None = None
    ) -> None:
        """The sweep stops if the process `parent` dies."""
        self.failed = 0
        self.interrupted = False
        self.disk_error: str | None = None
        self._pool = pool
        self._progress = progress
        self._hang_timeout = hang_timeout
        self._parent = parent
        self._deadline: float | None = None
        self._kill_at_once = False
        self._retries: Counter[tuple[Path, int]] = Counter()
        self._queues: defaultdict[str, deque[Job]] = defaultdict(deque)
        self._running: list[_RunningTrial] = []

    def run(self, jobs: Sequence[Job]) -> None:
        for job in sorted(jobs, key=lambda job: (-job.pair.effort, job.seed)):
            self._queues[job.device].append(job)
        with self._catching_signals():
            while self._running or (any(self._queues.values()) and self._deadline is None):
                if self._parent is not None and os.getppid() != self._parent:
                    self.interrupted = True
                try:
                    self._poll()
                except OSError as error:
                    self.disk_error = f"{error.filename or 'the run folder'}: {error.strerror}"

    def _poll(self) -> None:
        if self._deadline is None and (self.interrupted or self.disk_error):
            self._deadline = monotonic() + GRACE_SECONDS
            self._progress.say("Stopping: saving checkpoints. Ctrl-C again stops at once.")
        while self._deadline is None and not self.interrupted and self._start_one():
            pass
        self._progress.show([trial.attempt for trial in self._running])
        if self._deadline is not None:
            for trial in self._running:
                self._stop(trial.attempt, self._deadline)
        self._pool.wait(0.1)
        for trial in list(self._running):
            if (ending := trial.attempt.poll()) is None:
                self._check_for_hang(trial)
            else:
                self._running.remove(trial)
                self._conclude(trial, ending)

    def _start_one(self) -> bool:
        """Each device has a queue, and the device with fewer running trials goes first."""
        running = Counter(trial.attempt.job.device for trial in self._running)
        heads = [queue[0] for queue in self._queues.values() if queue]
        for job in sorted(heads, key=lambda job: (running[job.device], -job.pair.cores)):
            if attempt := self._pool.start(job):
                self._running.append(_RunningTrial(attempt))
                self._queues[job.device].popleft()
                return True
            if not running[job.device]:  # Keep freed cores for it, or its device would stay idle.
                break
        return False

    def _stop(self, attempt: Attempt, deadline: float) -> None:
        attempt.heartbeat.stop = True
        phase = attempt.heartbeat.phase
        late = monotonic() > deadline and phase != Phase.SAVING
        if self._kill_at_once or phase == Phase.STARTING or late:
            attempt.kill()

    def _check_for_hang(self, trial: _RunningTrial) -> None:
        attempt, heartbeat = trial.attempt, trial.attempt.heartbeat
        self._show_warning(trial)
        progress = (heartbeat.phase, heartbeat.steps, heartbeat.iterations)
        if progress != trial.progress or attempt.waiting:
            trial.progress, trial.changed = progress, monotonic()
        elif monotonic() - trial.changed > self._hang_timeout and not trial.hung:
            trial.hung = True
            attempt.kill(hung=True)

    def _show_warning(self, trial: _RunningTrial) -> None:
        heartbeat = trial.attempt.heartbeat
        if heartbeat.message != trial.warning and heartbeat.phase < Phase.FAILED:
            trial.warning = heartbeat.message
            self._progress.say(f"{trial.attempt.job.name}: {trial.warning}")

    def _conclude(self, trial: _RunningTrial, ending: str) -> None:
        job, heartbeat = trial.attempt.job, trial.attempt.heartbeat
        self._show_warning(trial)
        if heartbeat.phase == Phase.DONE:
            files.publish(job.folder)
            self._progress.finished(job, store.read_record(job.folder / store.RECORD, TrialRecord))
        elif heartbeat.phase == Phase.DISK_FULL:
            self.disk_error = heartbeat.message
        elif heartbeat.phase == Phase.FAILED:
            self._fail(job, heartbeat.message, heartbeat.steps)
        elif trial.hung:
            reason = f"hung: no progress for {self._hang_timeout:g} s (the suite's hang_timeout)"
            self._fail(job, reason, heartbeat.steps)
        elif heartbeat.stop:
            self.interrupted |= self.disk_error is None
        elif trial.attempt.lost and self._may_retry(job):
            self._queues[job.device].appendleft(job)
            self._progress.say(f"{job.name}: {ending}; it continues from its last checkpoint")
        else:
            self._fail(job, ending, heartbeat.steps)

    def _may_retry(self, job: Job) -> bool:
        checkpoint = job.work / store.CHECKPOINT
        start = (job.work, checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0)
        self._retries[start] += 1
        return self._retries[start] <= MOST_RETRIES

    def _fail(self, job: Job, reason: str, steps: int) -> None:
        self.failed += 1
        record = store.seed_record(job.pair.record, job.seed).model_copy(
            update={"status": "failed", "reason": reason, "figures": Figures(steps=steps)}
        )
        self._progress.finished(job, record)
        with (job.work / store.LOG).open("a", encoding="utf-8") as log:
            log.write(f"failed: {reason}\n")
        files.write_record(job.work / store.RECORD, record)

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def interrupt(number: int, frame: object) -> None:
            # `timeout` and job schedulers send one SIGTERM to a process and again to its group.
            self._kill_at_once |= self.interrupted and number == signal.SIGINT
            self.interrupted = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            numbers.append(signal.SIGHUP)
        earlier = {number: signal.signal(number, interrupt) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
