"""A fitted method on disk: one JSON file, and one safetensors file for its arrays."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import numpy as safetensors

from harness.backbone.answer_prompt import AnswerPrompt
from harness.deployment.older_formats import upgrade
from harness.errors import HarnessError, first_line
from harness.results import list_versions
from harness.storage import digest, locking, replacing, unwritable

FORMAT = 3
MANIFEST = "method.json"
ARRAYS = "arrays.safetensors"
_WAITING = ".arrays.{}.waiting"  # with the checksum of the manifest that they belong to
_ARRAY = "$array"


class Manifest(BaseModel, frozen=True):
    """What `method.json` says of a fitted method, beside what it learned."""

    method: str
    options: dict[str, Any]
    code: str | None = None
    """A hash of the method's source, if it is a plugin's."""
    prompt: AnswerPrompt
    """The whole answer prompt, so that it needs no file."""
    backbone: str | None
    """A name that finds the model, or None for a method that needs none."""
    revision: str
    """What tells that model from any other."""
    dtype: str
    tau: float | None
    """The confidence under which it abstains. None never answers."""
    guaranteed: bool
    """Whether `tau` was chosen by `--max-risk`, and not tuned or set by the user."""
    report: dict[str, Any]
    """The fit's report, with the data, the matcher and the server that it used, and its `coverage`."""


def check_vacant(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        raise HarnessError(
            f"{folder} already holds a fitted method.\nPass --replace, or choose another --out."
        )


def write(folder: Path, manifest: Manifest, learned: Mapping[str, Any], replace: bool = False) -> None:
    """Save a method with the attributes that it `learned`, or `replace` the one in the folder.

    The folder changes in one step, when its manifest is written. The arrays wait under a hidden name until
    then, so a reader or a kill finds either the old method or the new one, whole.
    """
    arrays: dict[str, Any] = {}

    def pack(value: Any, name: str) -> Any:
        # Subclasses such as a Counter or a named tuple are refused: they would come back as something else.
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays[key := str(len(arrays))] = value.copy(order="C")
            return {_ARRAY: key}
        if type(value) is dict and all(isinstance(key, str) and key != _ARRAY for key in value):
            return {key: pack(each, name) for key, each in value.items()}
        if type(value) in (list, tuple):
            return [pack(each, name) for each in value]
        if isinstance(value, str | int | float | np.number | np.bool_ | None):
            return value.item() if isinstance(value, np.generic) else value
        raise HarnessError(
            f"{manifest.method} cannot be saved: self.{name} holds a {type(value).__name__}.\n"
            "Keep what it learns as JSON values and arrays of numbers, in lists and in dicts with text keys."
        )

    stored = {"format": FORMAT, **manifest.model_dump(mode="json"), "versions": list_versions()}
    stored["learned"] = {name: pack(value, name) for name, value in learned.items()}
    content = safetensors.save(arrays)
    stored["checksum"] = _compute_checksum(stored, content)
    with _claim(folder):
        if not replace:
            check_vacant(folder)
        with replacing(waiting := folder / _WAITING.format(stored["checksum"])) as file:
            file.write(content)
        with replacing(folder / MANIFEST) as file:
            file.write(json.dumps(stored, indent=1).encode() + b"\n")
        waiting.replace(folder / ARRAYS)
        for left_by_a_kill in folder.glob(_WAITING.format("*")):
            left_by_a_kill.unlink()


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """Several fits to one folder save in turn."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locking(folder / ".saving"):
            yield
    except OSError as error:
        raise unwritable(folder, error) from error


def read(folder: Path) -> tuple[Manifest, dict[str, Any]]:
    if not (folder / MANIFEST).is_file():
        raise HarnessError(f"{folder} holds no fitted method.\nGive the folder that fit wrote.")
    try:
        stored, content = _read_files(folder)
        if stored.pop("checksum") != _compute_checksum(stored, content):
            raise ValueError("its files are not as they were saved")
        manifest = Manifest.model_validate(upgrade(stored))
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise HarnessError(
            f"the fitted method in {folder} is damaged: {first_line(error)}.\nCopy it again, or fit it anew."
        ) from error
    arrays = safetensors.load(content)
    learned = json.loads(
        json.dumps(stored["learned"]), object_hook=lambda d: arrays[d[_ARRAY]] if _ARRAY in d else d
    )
    return manifest, learned


def _read_files(folder: Path) -> tuple[dict[str, Any], bytes]:
    """The manifest and its arrays. They are read again if a fit replaced them meanwhile."""
    while True:
        stored = json.loads(written := (folder / MANIFEST).read_bytes())
        if stored["format"] > FORMAT:
            raise HarnessError(
                f"{folder} is in format {stored['format']}, from a newer release.\nUpgrade saber-harness."
            )
        try:
            content = (folder / _WAITING.format(stored["checksum"])).read_bytes()
        except FileNotFoundError:
            content = (folder / ARRAYS).read_bytes()
        if (folder / MANIFEST).read_bytes() == written:
            return stored, content


def _compute_checksum(stored: Mapping[str, Any], arrays: bytes) -> str:
    return digest(stored, hashlib.sha256(arrays).hexdigest())
