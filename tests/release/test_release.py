"""What earlier releases stored still opens, and their programs still run after the changelog's steps."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASED = {name: json.loads((HERE / name / "stored/values.json").read_text()) for name in ("v0_1", "v0_2")}
PARTS = {
    "v0_1": [part for part in RELEASED["v0_1"] if part not in ("surface", "16-bit calls")],
    "v0_2": ["results", "runs", "fitted"],
}
# All that CHANGELOG.md says has changed of the names, arguments and flags of version 0.2.0.
CHANGED = {
    "/names/path_prompt",
    "/arguments/path_prompt",
    "/arguments/Backbone.mix/alpha",
    "/arguments/Backbone.mix/decoding/place",
    "/flags/cache/--clear-inexact",
    *(
        f"/arguments/{name}/optional"
        for name in ("run/method", "run/task", "fit/method", "fit/task", "fit/out")
    ),
    "/arguments/fit/calibration_share/default",
    "/options/grounded/entailment",
    *(f"/arguments/{name}/backbone/default" for name in ("run", "fit")),
    "/arguments/load/folder/optional",
    *(f"/arguments/{name}/matcher/default" for name in ("run", "fit", "match", "match_many")),
    *(f"/arguments/{name}/prompt/default" for name in ("run", "fit", "open_backbone")),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Gives a copy of what a release stored, in which its program has run on today's code."""

    @cache
    def run_program(release):
        copy = shutil.copytree(HERE / release / "stored", tmp_path_factory.mktemp("release") / "stored")
        shutil.copytree(HERE / "v0_1/stored/tiny", copy / "tiny", dirs_exist_ok=True)
        (copy / "values.json").unlink()
        places = {"PYTHONPATH": str(HERE.parent.parent), "HARNESS_CACHE": str(copy / "default")}
        command = [sys.executable, HERE / release / "program.py"]
        done = subprocess.run(command, cwd=copy, env=os.environ | places, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return copy

    return run_program


@pytest.fixture(scope="module")
def today(folder):
    return lambda release: json.loads((folder(release) / "values.json").read_text())


def differences(old, new, tolerance, where=""):
    """Where `new` lacks or changes something of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from differences(old[key], new.get(key, "(missing)"), tolerance, f"{where}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, tolerance, f"{where}/{index}")
    elif new != (pytest.approx(old, rel=tolerance, abs=tolerance) if isinstance(old, float) else old):
        yield f"{where}: {old!r} became {new!r}"


@pytest.mark.parametrize(("release", "part"), [(name, part) for name in PARTS for part in PARTS[name]])
def test_the_program_gives_the_values_that_it_gave(today, release, part):
    # Cached calls are read back exactly. What is computed again may round otherwise on another CPU.
    tolerance = 0 if part == "calls" else 1e-3
    assert list(differences(RELEASED[release][part]["gives"], today(release)[part]["gives"], tolerance)) == []


def test_names_arguments_and_flags_change_only_as_the_changelog_says(today):
    found = differences(RELEASED["v0_2"]["surface"]["gives"], today("v0_2")["surface"]["gives"], 0)
    assert {difference.partition(":")[0] for difference in found} == CHANGED


@pytest.mark.parametrize(
    ("release", "part"),
    [
        *(("v0_1", part) for part in ("calls", "runs", "fitted", "fitted anew")),
        ("v0_2", "runs"),
        ("v0_2", "fitted"),
    ],
)
def test_stored_calls_and_adapters_are_served_without_loading_the_weights(today, release, part):
    assert today(release)[part]["loads"] == 0


@pytest.mark.parametrize("part", ["16-bit calls", "calls from an empty cache"])
def test_inexact_calls_are_computed_again_like_those_that_were_never_made(today, part):
    assert today("v0_1")[part]["loads"] == 1


@pytest.mark.parametrize("release", RELEASED)
def test_a_run_with_the_same_settings_replaces_the_stored_result(folder, release):
    def names(root):
        return sorted(path.relative_to(root) for path in (root / "results").rglob("*"))

    assert names(folder(release)) == names(HERE / release / "stored")
