"""Building Dask graphs, and running them on the local scheduler or a cluster. It imports Dask."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, GraphNode, Task, TaskRef

Graph = dict[Any, Any]


class Scheduler:
    """Dask's current scheduler. It holds a result as a future on a cluster, and as itself otherwise."""

    def __init__(self) -> None:
        self.get = get_scheduler(cls=da.Array)
        self.client = getattr(self.get, "__self__", None)

    def run(self, graph: Graph, hold: list[Any], fetch: Iterable[Any] = ()) -> tuple[list[Any], list[Any]]:
        """Compute some keys to hold, each as an argument for later tasks, and others to bring here."""
        if self.client is None:
            values = self.get(graph, [*hold, *fetch])
            return [DataNode(None, value) for value in values[: len(hold)]], list(values[len(hold) :])
        futures = self.get(graph, [*hold, *fetch], sync=False)
        return futures[: len(hold)], self.client.gather(futures[len(hold) :])

    def sent(self, array: da.Array) -> da.Array:
        """The same array, but with the NumPy arrays that its graph embeds sent to the cluster, once."""
        if self.client is None:
            return array
        layers = dict(array.dask.layers)
        for name, layer in layers.items():
            if layer.is_materialized() and (data := {k: v for k, v in layer.items() if _is_data(v)}):
                layers[name] = {**layer, **dict(zip(data, self.run(data, list(data))[0], strict=True))}
        graph = HighLevelGraph(layers, array.dask.dependencies)
        return da.Array(graph, array.name, array.chunks, meta=array)


def _is_data(node: Any) -> bool:
    return isinstance(node.value if isinstance(node, DataNode) else node, np.ndarray)


def chunk_readers(array: da.Array) -> tuple[Graph, list[Any]]:
    """An argument that gives a task each chunk that has rows, and the graph that those arguments need.

    A lazy chunk is read inside the task that uses it. So it is read on the worker that has the state, and
    is gone when the task ends.
    """
    keys = [key[0] if array.ndim == 2 else key for key in array.__dask_keys__()]
    graph, keys = _renamed(dict(array.__dask_optimize__(array.dask, keys)), keys)
    readers = []
    for key, length in zip(keys, array.chunks[0], strict=True):
        # The optimizer leaves an alias in place of the tasks that it fuses.
        while (target := getattr(node := graph.get(key), "target", key)) != key:
            key = target
        if length:
            readers.append(node if isinstance(node, Task) else TaskRef(key))
    needed = Task(None, tuple, *readers).dependencies
    return cull(graph, [key for key in needed if key in graph])[0], readers


def _renamed(graph: Graph, keys: list[Any]) -> tuple[Graph, list[Any]]:
    """New keys for the optimized tasks.

    A cluster remembers them for as long as a solution lives. Meanwhile it would object to the same keys
    in the user's own graphs, which are optimized differently.
    """
    if not all(isinstance(node, GraphNode | TaskRef) for node in graph.values()):
        return graph, keys  # The user has turned the optimizer off.
    suffix, names = uuid4().hex, {}
    for key, node in graph.items():
        if isinstance(node, GraphNode) and key not in node.dependencies:
            names[key] = (f"{key[0]}-{suffix}", *key[1:]) if isinstance(key, tuple) else f"{key}-{suffix}"
    renamed = {key: node for key, node in graph.items() if key not in names}
    renamed |= {name: graph[key].substitute(names, key=name) for key, name in names.items()}
    return renamed, [names.get(key, key) for key in keys]


def add_tasks(graph: Graph, name: str, function: Callable[..., Any], arguments: Iterable[Any]) -> list[Any]:
    """Add a task for each tuple of arguments, and give their keys."""
    name = f"{name.strip('_')}-{uuid4().hex}"
    tasks = [Task((name, number), function, *given) for number, given in enumerate(arguments)]
    graph.update({task.key: task for task in tasks})
    return [task.key for task in tasks]


def each(keys: Iterable[Any]) -> list[tuple[TaskRef]]:
    return [(TaskRef(key),) for key in keys]
