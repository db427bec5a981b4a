"""Compiling a step for the CPU, once for all the trials on a machine.

The step is traced to a graph whose inputs are its arguments and every tensor that it reaches,
and AOTInductor builds a library from the graph. Libraries are cached under a digest of the graph,
so a later trial pays for the tracing and never loads the compiler.
"""

import hashlib
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from filelock import FileLock
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing, get_proxy_mode, make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

Result = TypeVar("Result")

LEAST_HOISTED_LOOP = 10_000
"""For fewer elements, a further output costs more than it saves."""


def tracing() -> bool:
    return get_proxy_mode() is not None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "farroom", "compiled")


class _UndoLog(TorchDispatchMode):
    """Tracing runs the step, and its writes are undone: a resumed trial traces at another step."""

    _earlier: list[tuple[Tensor, Tensor]]

    def __enter__(self) -> Any:
        self._earlier = []
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = func._schema.arguments
        given = dict(zip((argument.name for argument in arguments), args, strict=False)) | (
            kwargs or {}
        )
        for argument in arguments:
            if argument.alias_info and argument.alias_info.is_write:
                with disable_proxy_modes_tracing():
                    targets = [tensor.detach() for tensor in tree_flatten(given[argument.name])[0]]
                    self._earlier += [(tensor, tensor.clone()) for tensor in targets]
        return func(*args, **(kwargs or {}))

    def undo(self) -> None:
        for tensor, value in reversed(self._earlier):
            tensor.copy_(value)


def compile_step(step: Callable[..., Result], examples: list[Tensor]) -> Callable[..., Result]:
    """`step` takes tensors like `examples`, and returns tensors in tuples and dictionaries."""
    returned: list[Any] = []
    writes = _UndoLog()  # type: ignore[no-untyped-call]

    def flat_step(*inputs: Tensor) -> list[Tensor]:
        with writes:
            returned[:] = tree_flatten(step(*inputs))
        return [leaf for leaf in returned[0] if isinstance(leaf, Tensor)]

    examples = [
        example.detach().clone(memory_format=torch.contiguous_format) for example in examples
    ]
    with torch.random.fork_rng([]):
        graph = make_fx(flat_step)(*examples)
    writes.undo()
    reached = _lift_constants(graph)
    _hoist_scalars(graph)
    library = _load(graph, [*reached, *examples])
    leaves, structure = returned
    is_tensor = [isinstance(leaf, Tensor) for leaf in leaves]

    def compiled(*inputs: Tensor) -> Result:
        outputs = iter(library.run([*reached, *(tensor.contiguous() for tensor in inputs)]))
        filled = [
            next(outputs) if flag else leaf for leaf, flag in zip(leaves, is_tensor, strict=True)
        ]
        result: Result = tree_unflatten(filled, structure)
        return result

    return compiled


def _lift_constants(module: GraphModule) -> list[Tensor]:
    """Make an input of each tensor that the step reached, for the library to change in place."""
    graph, inputs = module.graph, {}
    tensors: list[Tensor] = []
    first = next(iter(graph.nodes))
    for node in graph.find_nodes(op="get_attr"):
        tensor = getattr(module, node.target)
        key = (tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype)
        if key not in inputs:
            with graph.inserting_before(first):
                inputs[key] = graph.placeholder(f"reached_{len(tensors)}")
            tensors.append(tensor.detach())
        node.replace_all_uses_with(inputs[key])
    for node in graph.find_nodes(op="get_attr"):
        graph.erase_node(node)
    module.recompile()
    return tensors


def _hoist_scalars(module: GraphModule) -> None:
    """Add to the outputs each scalar that a large tensor is computed from.

    Inductor stores an output, but repeats any other scalar's arithmetic in every pass of the loop
    that uses it. The powers in Adam's bias correction then take longer than the rest of Adam.
    """

    def size(node: Node) -> int:
        value = node.meta.get("val")
        return value.numel() if isinstance(value, Tensor) else 0

    scalars = [
        node
        for node in module.graph.nodes
        if node.op == "call_function"
        and size(node) == 1
        and any(size(user) >= LEAST_HOISTED_LOOP for user in node.users)
    ]
    output = module.graph.output_node()
    output.args = ([*cast(list[Node], output.args[0]), *scalars],)
    module.recompile()


def _load(graph: GraphModule, inputs: list[Tensor]) -> Any:
    layout = [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in inputs]
    # The compiler targets this very processor, and nodes of a cluster may share a home folder.
    flags = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    machine = (torch.__version__, flags and flags[0], torch.get_num_threads())
    digest = hashlib.sha256(repr((graph.code, layout, machine)).encode()).hexdigest()[:32]
    file = cache_folder() / f"{digest}.pt2"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            draft = file.with_name(f"draft-{file.name}")
            with torch.random.fork_rng([]), torch.no_grad(), warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)  # Torch's, about its own code.
                program = torch.export.export(graph, tuple(tensor.clone() for tensor in inputs))
                torch._inductor.aoti_compile_and_package(program, package_path=str(draft))
            draft.replace(file)
    return torch._C._aoti.AOTIModelPackageLoader(str(file), "model", True, 1, -1)
