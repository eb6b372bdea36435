"""The one way to save: atomic files, and nested arrays as safetensors with JSON metadata."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from outgrow.core.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once it is whole, so that a kill never leaves half a file."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    make_folder(path.parent)
    # The scratch name keeps the ending, from which writers infer the format.
    scratch = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}-{path.name}")
    try:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(usual_mode)  # safetensors makes files that only their owner can read.
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_new_file(path: PathLike, ending: str) -> None:
    """Refuse, before any work is done, a name that is taken or cannot be used."""
    if Path(path).suffix.lower() != ending:
        raise InputError(f"The file's name must end with {ending}, and {path} does not.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Remove it, or choose another name.")
    check_folder(Path(path).parent)


def check_folder(path: PathLike) -> None:
    """Refuse a folder that could not be made or written in, without making it."""
    nearest = next(one for one in (Path(path), *Path(path).absolute().parents) if os.path.lexists(one))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write in {path}: {nearest} is {'read-only' if nearest.is_dir() else 'not a folder'}.")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def save_tree(path: PathLike, tree: Mapping[str, Any], *, kind: str, version: int) -> None:
    """Save nested dicts and lists of arrays and JSON values."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(node: Any, name: str) -> Any:
        if isinstance(node, Mapping):
            return {key: set_aside(value, f"{name}/{key}") for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [set_aside(value, f"{name}/{index}") for index, value in enumerate(node)]
        if hasattr(node, "__array__"):
            arrays[name[1:]] = np.asarray(node, order="C")
            return {"$array": name[1:]}
        return node

    header = json.dumps({"kind": kind, "version": version, "tree": set_aside(tree, "")})
    with atomic_write(path) as scratch:
        try:
            save_file(arrays, scratch, metadata={"outgrow": header})
        except SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from None


def load_tree(path: PathLike, *, kind: str, version: int) -> dict[str, Any]:
    """Read what `save_tree` wrote. Tuples come back as lists."""
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(
                file.metadata()["outgrow"],
                object_hook=lambda node: file.get_tensor(node["$array"]) if "$array" in node else node,
            )
        found_kind, found_version, tree = header["kind"], int(header["version"]), header["tree"]
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut off, damaged or not an Outgrow {kind} ({error}).") from None
    if found_kind != kind:
        raise InputError(f"{path} holds a {found_kind}, not a {kind}.")
    check_version(path, found_version, version)
    return tree


def check_version(path: PathLike, found: int, known: int) -> None:
    if found > known:
        raise InputError(f"{path} has format version {found}, and this Outgrow reads up to {known}. Upgrade Outgrow.")
