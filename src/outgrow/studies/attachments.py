"""Finds the user's files behind a teacher, a log or an environment, so that a change in any of them is noticed."""

from __future__ import annotations

import hashlib
import modulefinder
from pathlib import Path

from outgrow.core.errors import InputError
from outgrow.policy.policy import POLICY_FILE
from outgrow.studies.tasks import Attachment, digest
from outgrow.teachers.importing import is_reference


def attach_teacher(text: str, home: Path) -> tuple[str, Attachment | None]:
    """The teacher's name inside the attachment's folder. An installed module needs no attachment."""
    if not is_reference(text):
        path = home / Path(text).expanduser()
        return attach_path(path / POLICY_FILE if path.is_dir() else path)
    place, _, attribute = text.rpartition(":")
    if not place.endswith(".py"):
        return text, attach_module(place, home)
    file = _existing(home / Path(place).expanduser())
    return f"{file.name}:{attribute}", _with_imports(file, file.parent)


def attach_path(path: Path) -> tuple[str, Attachment]:
    path = _existing(path)
    return path.name, _attachment(path.parent, [one for one in (path, *path.rglob("*")) if one.is_file()])


def attach_module(name: str, home: Path) -> Attachment | None:
    for folder in (home, Path.cwd()):
        stem = folder.joinpath(*name.split("."))
        if file := next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None):
            return _with_imports(file, folder, name)
    return None


def _with_imports(file: Path, folder: Path, module: str | None = None) -> Attachment:
    """The file, and those in the folder that it imports."""
    finder = modulefinder.ModuleFinder([str(folder)])
    try:
        finder.import_hook(module) if module else finder.run_script(str(file))
    except (SyntaxError, ImportError, AttributeError) as error:
        raise InputError(f"Cannot follow the imports of {file}: {error}.") from None
    files = (getattr(found, "__file__", None) for found in finder.modules.values())
    return _attachment(folder, [Path(one) for one in files if one])


def _attachment(folder: Path, files: list[Path]) -> Attachment:
    contents = {}
    for file in sorted(files):
        with file.open("rb") as opened:
            contents[file.relative_to(folder).as_posix()] = hashlib.file_digest(opened, "sha256").hexdigest()
    return Attachment(str(folder), list(contents), digest(contents))


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"There is no {path}. A study's paths start from the folder of its file.")
    return path.parent.resolve() / path.name
