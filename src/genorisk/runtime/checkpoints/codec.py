"""A stage's result as one zip file of JSON, .npy and Arrow members. Loading it runs no code from the file.

A value comes back exactly: with its types, its arrays' layout, and the same parts being one object.
"""

import io
import json
import sys
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import IO, Any

import numpy as np
import polars as pl

_INDEX = "nodes.json"
_PLAIN = (type(None), bool, int, float, str)
_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter)}


def dump(value: Any, file: IO[bytes], shared: Sequence[Any] = ()) -> None:
    """The `shared` objects and their parts are only referred to, and `load` must be given their counterparts."""
    shared = _with_parts(shared)
    nodes: list[list[Any]] = []  # Each is a kind and its content, in which parts are the numbers of earlier nodes.
    numbers = {id(item): number for number, item in enumerate(shared)}

    def add(item: Any) -> int:
        if type(item) in _PLAIN or id(item) not in numbers:
            nodes.append(describe(item))
            numbers[id(item)] = len(shared) + len(nodes) - 1
        return numbers[id(item)]

    def describe(item: Any) -> list[Any]:
        kind, member = type(item), str(len(nodes))
        if kind in _PLAIN:
            return ["plain", item]
        if kind in _SEQUENCES.values():
            return [kind.__name__, [add(part) for part in item]]
        if kind in _MAPPINGS.values():
            return [kind.__name__, [[add(key), add(part)] for key, part in item.items()]]
        if isinstance(item, np.generic):
            return ["scalar", item.dtype.str, item.item()]
        if kind is np.ndarray:
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, item, allow_pickle=False)
            return ["array", member, item.strides]
        if kind in (pl.DataFrame, pl.Series):
            archive.writestr(member, pl.DataFrame(item).write_ipc(None).getvalue())
            return [kind.__name__, member]
        _our_class(kind.__module__, kind.__name__)
        return ["class", kind.__module__, kind.__name__, {f.name: add(getattr(item, f.name)) for f in fields(item)}]

    with zipfile.ZipFile(file, "w") as archive:
        root = add(value)
        archive.writestr(_INDEX, json.dumps([root, nodes]))


def load(file: IO[bytes], shared: Sequence[Any] = ()) -> Any:
    built = _with_parts(shared)

    def build(node: list[Any]) -> Any:
        match node:
            case ["plain", item]:
                return item
            case ["scalar", dtype, item]:
                return np.dtype(dtype).type(item)
            case ["array", member, strides]:
                with archive.open(member) as stream:
                    return _laid_out(np.lib.format.read_array(stream, allow_pickle=False), tuple(strides))
            case ["DataFrame" | "Series" as kind, member]:
                table = pl.read_ipc(io.BytesIO(archive.read(member)))
                return table.to_series() if kind == "Series" else table
            case ["class", module, name, parts]:
                item = object.__new__(_our_class(module, name))
                for field in fields(item):
                    object.__setattr__(item, field.name, built[parts[field.name]])
                return item
            case [kind, pairs] if kind in _MAPPINGS:
                return _MAPPINGS[kind]({built[key]: built[part] for key, part in pairs})
        return _SEQUENCES[node[0]](built[part] for part in node[1])

    with zipfile.ZipFile(file) as archive:
        if archive.testzip() is not None:
            raise zipfile.BadZipFile("A checksum is wrong.")
        root, nodes = json.loads(archive.read(_INDEX))
        for node in nodes:
            built.append(build(node))
    return built[root]


def _with_parts(items: Sequence[Any]) -> list[Any]:
    """The items, then the fields of those that cannot change: a result may hold an altered copy of one."""
    frozen = [item for item in items if getattr(getattr(item, "__dataclass_params__", None), "frozen", False)]
    parts = [getattr(item, field.name) for item in frozen for field in fields(item)]
    return [*items, *(_with_parts(parts) if parts else [])]


def _our_class(module: str, name: str) -> Any:
    found = getattr(sys.modules.get(module), name, None) if module.startswith("genorisk.") else None
    if not (isinstance(found, type) and is_dataclass(found) and found.__module__ == module):
        raise TypeError(f"{module}.{name} is not one of genorisk's dataclasses")
    return found


def _laid_out(values: np.ndarray, strides: tuple[int, ...]) -> np.ndarray:
    """The layout of an array decides the order of its sums, and so their last bits."""
    if values.strides == strides or not values.size:
        return values
    reach = [stride * (length - 1) for stride, length in zip(strides, values.shape, strict=True)]
    memory = np.empty(sum(map(abs, reach)) + values.itemsize, np.uint8)
    array = np.ndarray(values.shape, values.dtype, memory.data, -sum(min(step, 0) for step in reach), strides)
    array[...] = values
    return array
