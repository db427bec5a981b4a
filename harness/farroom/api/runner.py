"""Running a step of tensor operations eagerly, compiled, or as a CUDA graph."""

import gc
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, ClassVar, Generic, Literal, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from farroom.api.compiling import compile_step, tracing
from farroom.api.state import Stateful, in_place

Backend = Literal["eager", "compiled", "cuda_graph"]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

WARM_UP_CALLS = 3


def can_sync(tensor: Tensor) -> bool:
    """Whether code may branch on this tensor's values: on a CPU, unless it is being traced."""
    return tensor.is_cpu and not tracing()


class StepRunner(Generic[Arguments, Result]):
    """Calls `step`, or a capture of it that is made once for each shape of its arguments.

    A capture runs none of the step's Python. So the step has no host sync, and all that it changes
    is tensors: either in place, or by rebinding attributes that `state` lists in `saved`.
    """

    compile_seconds: ClassVar[float] = 0.0
    """The time that this process has spent compiling, which is no part of a trial's speed."""

    def __init__(
        self, step: Callable[Arguments, Result], backend: Backend, state: Sequence[Stateful] = ()
    ) -> None:
        self.step = step
        self._backend = backend
        self._state = state
        self._captures: dict[object, Callable[..., Result]] = {}

    def __call__(self, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if self._backend == "eager":
            return self.step(*arguments, **options)
        leaves, structure = tree_flatten((arguments, options))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        signature = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if signature not in self._captures:
            constants = [None if isinstance(leaf, Tensor) else (leaf,) for leaf in leaves]

            def flat_step(*inputs: Tensor) -> Result:
                given = iter(inputs)
                filled = [constant[0] if constant else next(given) for constant in constants]
                arguments, options = tree_unflatten(filled, structure)
                with in_place(self._state):
                    return self.step(*arguments, **options)

            self._captures[signature] = self._capture(flat_step, tensors)
        return self._captures[signature](*tensors)

    def eagerly(self, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        """For arguments of a shape that comes too seldom to be worth capturing."""
        with in_place(() if self._backend == "eager" else self._state):
            return self.step(*arguments, **options)

    def _capture(self, step: Callable[..., Result], inputs: list[Tensor]) -> Callable[..., Result]:
        if self._backend == "cuda_graph":
            return CudaGraph(step)
        started = perf_counter()
        compiled = compile_step(step, inputs)
        StepRunner.compile_seconds += perf_counter() - started
        return compiled


class CudaGraph(Generic[Result]):
    """Runs a function of tensors eagerly a few times, then captures it and replays the capture."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> Result:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            # Torch asks that the calls before a capture run on a side stream.
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
                result = self._function(*inputs)
            torch.cuda.synchronize()
            return result
        if self._graph is None:
            gc.collect()  # Freeing an older graph during a capture is a CUDA error.
            self._inputs = [tensor.clone() for tensor in inputs]
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._result: Any = self._function(*self._inputs)
        for captured, tensor in zip(self._inputs, inputs, strict=True):
            captured.copy_(tensor)
        self._graph.replay()
        result = tree_map_only(Tensor, torch.clone, self._result)
        return result
