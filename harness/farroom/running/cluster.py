"""Trials on a Ray cluster: one actor each, under the same scheduler as local trials."""

import logging
import math
import socket
import time
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from farroom.errors import InputError
from farroom.planning.plan import Plan
from farroom.results import store
from farroom.running import files
from farroom.running.folder import Job, own_files
from farroom.running.gpus import Probe, eligible, probe
from farroom.running.heartbeat import Heartbeat, Phase
from farroom.running.local import gpu_bytes
from farroom.running.machine import Capacity
from farroom.running.node import NodeTrial, Update, pack
from farroom.running.threads import openmp_environment
from farroom.running.transfer import deliver, pieces
from farroom.running.worker import TrialOptions

MOST_WAITING = 32
"""Trials, for each device, that Ray has not yet placed. An autoscaler sees these as demand."""
SECONDS_BETWEEN_UPDATES = 0.5


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        if address != "auto":  # Ray itself would try for many minutes.
            host, _, port = address.removeprefix("ray://").rpartition(":")
            if not host or not port.isdecimal():
                raise InputError(f'--ray {address}: should be HOST:PORT or "auto".')
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError) as error:
        raise InputError(f"--ray {address}: could not join a cluster there: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class ClusterCapacity(Capacity):
    """Ray chooses among a node's GPUs, so `gpus` has the least free memory of each node's."""

    gpu_nodes: tuple[str, ...] = ()
    """The id of the node behind each of `gpus`."""


def capacity(*, look_for_gpus: bool) -> ClusterCapacity:
    """The cores and memory of the largest node, and the GPUs of every node."""
    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    cores, memory = (max(n["Resources"].get(kind, 0) for n in nodes) for kind in ("CPU", "memory"))
    if cores < 1:
        raise InputError("--ray: no node of the cluster has a CPU for trials. Start one first.")
    with_gpus = [node for node in nodes if look_for_gpus and node["Resources"].get("GPU")]
    free, problems = [], []
    for node, answers in [(node, _start_probes(node)) for node in with_gpus]:
        probes = [_probed(answer) for answer in answers]
        free.append(min(each.free_bytes for each in probes))
        problems += [
            f"The GPUs of {node['NodeManagerHostname']} get no trials, as its GPU {index} "
            f"cannot be used: {each.problem.rstrip('.')}."
            for index, each in enumerate(probes)
            if each.problem
        ]
    ids = tuple(node["NodeID"] for node in with_gpus)
    return ClusterCapacity(int(cores), int(memory), tuple(free), tuple(problems), ids)


def _start_probes(node: dict[str, Any]) -> list[Any]:
    """A task that asks for no GPU sees all of its node's, of which Ray manages the first ones."""
    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(probe)
    there = task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False))
    return [there.remote(index) for index in range(int(node["Resources"]["GPU"]))]


def _probed(answer: Any) -> Probe:
    try:
        found: Probe = ray.get(answer)
    except RayError as error:
        return Probe(problem=f"the process that tried it failed ({type(error).__name__})")
    return found


def gpu_share(job: Job, free_bytes: int, gpus: float, cores: float, trials: int) -> float:
    """The fraction of a GPU to ask for: what its memory needs, and enough to use every GPU."""
    at_once = max(1, min(trials, cores // job.pair.cores))
    sharing = max(1, min(free_bytes // gpu_bytes(job), math.ceil(at_once / max(gpus, 1))))
    return math.floor(1000 / sharing) / 1000


def actor_options(
    job: Job, cluster: ClusterCapacity, total: Mapping[str, float], trials: int
) -> dict[str, Any]:
    """What a trial asks of Ray, given the cluster's `total` resources and its GPU `trials`."""
    options: dict[str, Any] = {
        "num_cpus": job.pair.cores,
        "memory": min(job.pair.memory_bytes, cluster.memory_bytes),
        "runtime_env": {"env_vars": openmp_environment()},
    }
    if job.device == "cuda":
        chosen = eligible(cluster.gpus, gpu_bytes(job))
        free = min(cluster.gpus[index] for index in chosen)
        options["num_gpus"] = gpu_share(job, free, total.get("GPU", 1), total.get("CPU", 1), trials)
        # Naming the nodes to avoid leaves an autoscaler's new nodes open to the trial.
        if avoided := [node for i, node in enumerate(cluster.gpu_nodes) if i not in chosen]:
            options["label_selector"] = {"ray.io/node-id": f"!in({','.join(avoided)})"}
    return options


class _PlacedTrial(NodeTrial):
    """A Ray actor that can say where it was placed."""

    def place(self) -> tuple[str, str | None]:
        gpu = next(iter(ray.get_gpu_ids()), None)
        return ray.get_runtime_context().get_node_id(), None if gpu is None else str(gpu)


class Remote:
    def __init__(
        self, job: Job, actor: Any, trial_options: TrialOptions, code: dict[str, bytes]
    ) -> None:
        self.job = job
        self.heartbeat = Heartbeat()
        self.lost = False
        self.ending: str | None = None
        self.place: tuple[str, str | None] | None = None
        self._actor = actor
        self._calls = self._remote_calls(trial_options, code)
        self._answer = next(self._calls)

    @property
    def waiting(self) -> bool:
        return self.place is None

    def _remote_calls(
        self, trial_options: TrialOptions, code: dict[str, bytes]
    ) -> Generator[Any, Any, None]:
        """Yields each call to the node, and is sent its answer. Yielding None waits a turn."""
        actor, job = self._actor, self.job
        self.place = yield actor.place.remote()
        if (checkpoint := job.work / store.CHECKPOINT).exists():
            for piece in pieces(checkpoint.open("rb"), store.CHECKPOINT):
                yield actor.receive.remote(piece)
        yield actor.begin.remote(pack(job.pair), job.seed, trial_options, code)
        while True:
            asked = time.monotonic()
            update = yield self._request_update(hung=False)
            self._apply(update)
            if update.over:
                return
            while not update.piece and time.monotonic() - asked < SECONDS_BETWEEN_UPDATES:
                yield None

    def _request_update(self, *, hung: bool) -> Any:
        heartbeat = self.heartbeat
        sharing = heartbeat.trials_on_machine, heartbeat.trials_on_gpu
        return self._actor.update.remote(heartbeat.stop, hung, *sharing)

    def _apply(self, update: Update) -> None:
        theirs, heartbeat = Heartbeat.from_buffer_copy(update.heartbeat), self.heartbeat
        with (self.job.work / store.LOG).open("ab") as log:
            log.write(update.log)
        if update.piece:
            deliver(update.piece, self.job.work)
        heartbeat.steps, heartbeat.iterations = theirs.steps, theirs.iterations
        # A trial is not over until its files are here.
        in_transit = not update.over and theirs.phase >= Phase.DONE
        heartbeat.phase = Phase.SAVING if in_transit else theirs.phase
        if not in_transit:
            heartbeat.message = theirs.message

    def poll(self) -> str | None:
        try:
            if self.ending is None and self._answer is None:
                self._answer = self._calls.send(None)
            elif self.ending is None and ray.wait([self._answer], timeout=0)[0]:
                self._answer = self._calls.send(ray.get(self._answer))
        except StopIteration:
            self._end("its process ended")
        except RayTaskError as error:
            self._end(f"could not start on its node: {error.cause}")
        except RayError as error:
            self.lost = True
            self._end(f"its node or its process died ({type(error).__name__})")
        except OSError as error:
            self.heartbeat.message = f"{self.job.work}: {error.strerror}"
            self.heartbeat.phase = Phase.DISK_FULL
            self._end(self.heartbeat.message)
        return self.ending

    def kill(self, *, hung: bool = False) -> None:
        if hung:
            with suppress(RayError, OSError), (self.job.work / store.LOG).open("ab") as log:
                log.write(ray.get(self._request_update(hung=True), timeout=2).log)
        self._end("stopped")

    def _end(self, ending: str) -> None:
        if self.ending is None:
            self.ending = ending
            ray.kill(self._actor)


class RayPool:
    def __init__(
        self,
        plan: Plan,
        jobs: Sequence[Job],
        cluster: ClusterCapacity,
        workers: int | None,
        trial_options: TrialOptions,
    ) -> None:
        self._workers = workers or len(jobs)
        self._gpu_trials = min(self._workers, sum(job.device == "cuda" for job in jobs))
        self._cluster = cluster
        self._trial_options = trial_options
        self._code = {str(name): path.read_bytes() for name, path in own_files(plan).items()}
        self._actors = ray.remote(_PlacedTrial)
        self._remotes: list[Remote] = []

    def start(self, job: Job) -> Remote | None:
        self._remotes = running = [remote for remote in self._remotes if remote.ending is None]
        waiting = sum(remote.waiting and remote.job.device == job.device for remote in running)
        if len(running) >= self._workers or waiting >= MOST_WAITING:
            return None
        options = actor_options(job, self._cluster, ray.cluster_resources(), self._gpu_trials)
        files.prepare(job.work)
        running.append(
            Remote(job, self._actors.options(**options).remote(), self._trial_options, self._code)
        )
        return running[-1]

    def wait(self, seconds: float) -> None:
        placed = [(r.heartbeat, r.place) for r in self._remotes if r.place and r.ending is None]
        on_node = Counter(node for _, (node, _) in placed)
        on_gpu = Counter(place for _, place in placed if place[1] is not None)
        for heartbeat, place in placed:
            heartbeat.trials_on_machine = max(heartbeat.trials_on_machine, on_node[place[0]])
            heartbeat.trials_on_gpu = max(heartbeat.trials_on_gpu, on_gpu[place])
        time.sleep(seconds)

    def close(self) -> None:
        for remote in self._remotes:
            remote.kill()
