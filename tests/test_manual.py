"""The manual is true: its examples run, on the scripted model, and what it names exists."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import pytest

import harness
from harness.cli.arguments import parse_flags
from harness.cli.commands import COMMANDS
from harness.config import GATE
from harness.core.flags import split_list
from harness.plugins.method import METHODS
from harness.plugins.recipes import make_method_recipes
from tests.deployed import log_of
from tests.labelling import fill_in
from tests.scripted_server import ScriptedServer, completion
from tests.serving import served
from tests.world import ROOT, rows, stored, write

PAGES = {path.name: path for path in (*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md")))}
# Of the other pages' commands, some run on the release's data. The rest need a server, a cluster or hours.
RUNNABLE = ("commands.md", "conflicts.md", "extending.md", "deploying.md")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:python -m harness|(?:^|(?<=`))saber-harness) ([a-z][^`\n]*)", re.MULTILINE)


def text(page):
    return PAGES[page].read_text("utf-8")


def commands(source):
    """The arguments of each command, up to any comment, pipe or redirection."""
    lines = COMMAND.findall(source.replace("\\\n", " "))
    return [shlex.split(re.split(r" [|>&]", line)[0], comments=True) for line in lines]


@pytest.fixture
def light_gate(world):
    """Puts a gate that needs no model in the place of the built-in one."""

    class Quoting(harness.Method):
        judges_responses = pretrained = True
        uses_backbone = False

        def predict(self, lm, queries, abstain):
            return [harness.Prediction(q.response, 0.9 if q.response in q.context else 0.2) for q in queries]

    if built_in := METHODS.all().get(GATE):
        METHODS.remove(GATE)
    harness.register_method(GATE)(Quoting)
    yield
    if built_in:
        METHODS.remove(GATE)
        METHODS.add(GATE, built_in)


@pytest.mark.parametrize("page", [page for page in PAGES if page in RUNNABLE or "```python" in text(page)])
def test_the_examples_run(world, page, monkeypatch, light_gate):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    write("log.jsonl", log_of(range(150)))
    write("traffic.jsonl", [{"record": 1, "time": "", "gate": ""} | row for row in log_of(range(60))])
    write("answers.jsonl", [{"id": row["id"], "pk_answer": "a", "ck_answer": "b"} for row in rows(range(10))])
    Path("new.csv").write_text("question,context\nWhat is item1?,This passage names gold1\n")
    with ExitStack() as services:
        caller, upstream = None, ScriptedServer(lambda _: completion("Jane Austen"))
        services.callback(upstream.stop)
        for language, source in FENCED.findall(text(page)):
            source = source.replace("http://localhost:8001/v1", upstream.url)
            source = source.replace("http://127.0.0.1:8000", caller.url) if caller else source
            if file := re.match(r"# (\w+\.(py|toml))\n", source):
                Path(file[1]).write_text(source)
            elif language == "python":
                exec(compile(source, page, "exec"), {})
            elif source.startswith("curl"):
                assert caller.url in source
                assert "answer" in json.loads(subprocess.check_output(source, shell=True))
            elif page in RUNNABLE:
                for name, *arguments in commands(source):
                    if name == "serve":
                        caller = services.enter_context(served(*arguments))
                    else:
                        status, _, err = world.cli(name, *arguments)
                        assert status == 0, f"{name} {arguments}: {err}"
                        if name == "label":
                            fill_in(arguments[-1], lambda row: row["response"] in row["passages"])


@pytest.mark.parametrize(
    ("file", "flags", "used"),
    [
        ("blend.py", "--method blend", "Blend"),
        ("nudge.py", "--method nudge", "Steering"),
        ("reranked.py", "--method reranked", "cross-encoder/ms-marco-MiniLM-L6-v2@"),
        ("same_start.py", "--method vanilla-rag --matcher same-start", ""),
    ],
)
def test_each_hooks_example_is_short_and_its_second_run_makes_no_call(
    bare_world, tiny_model, file, flags, used
):
    blocks = (source for _, source in FENCED.findall(text("extending.md")))
    (source,) = (block.partition("\n")[2] for block in blocks if block.startswith(f"# {file}"))
    assert len(source.splitlines()) < 15
    Path(file).write_text(source)
    Path("few.toml").write_text("max_tokens = 4")
    command = f"run --plugin {file} {flags} --task qa.jsonl --limit 2 --prompt few.toml --json".split()
    first, second = (bare_world.cli(*command, "--backbone", str(tiny_model)) for _ in range(2))
    assert first[:2] == second[:2]
    assert [bool(re.search(r"^0 new model calls", err, re.MULTILINE)) for *_, err in (first, second)] == [
        False,
        True,
    ]
    row = json.loads(first[1])[0]
    assert row["cost"]["tokens_written"] > 0
    assert used in " ".join(row["used"])


def test_the_tutorial_of_an_experiment_runs_and_a_second_run_makes_no_call(world, tiny_model, monkeypatch):
    def reply(prompt):
        """It follows any year in the context, and from memory knows when the even towers opened."""
        years, tower = re.findall(r"\b\d{4}\b", prompt.text), int(re.findall(r"tower (\d+)", prompt.text)[-1])
        return years[-1] if years else str(1900 + tower) if tower % 2 == 0 else "long ago"

    monkeypatch.setattr("tests.world.reply", reply)
    lines = (f"When did tower {n} open?,{1900 + n},Tower {n} opened in {1900 + n}.\n" for n in range(8))
    Path("qa.csv").write_text("question,answer,context\n" + "".join(lines))
    tutorial = text("experiments.md").partition("## Experiment files")[0]
    (file,) = (source for language, source in FENCED.findall(tutorial) if language == "toml")
    Path("experiment.toml").write_text('split = "cv2"\n' + file.replace("smollm2-360m", str(tiny_model)))
    outcomes = [world.cli(*command) for command in commands(tutorial)]
    assert [status for status, *_ in outcomes] == [0] * 6, outcomes
    _, estimate, tables, between, _, latex = (out for _, out, _ in outcomes)
    assert "7 to run" in estimate and r"\toprule" in latex and "irrelevant" in latex
    assert all("lookback-lens" in out and "cad (alpha=0.25)" in out for out in (estimate, tables, between))

    world.opened.clear()
    assert world.cli("run", "--config", "experiment.toml", "--cache", "empty")[:2] == (0, tables)
    assert not world.requests


def test_the_examples_on_the_releases_data_run(world, real_data):
    Path("SABER/data").mkdir(parents=True)
    Path("SABER/data/datasets").symlink_to(real_data.absolute() / "benchmark")
    Path("SABER/data/evaluation").symlink_to(real_data.absolute() / "recorded")
    Path("qa.csv").write_text("question,context,answer\nWhat is item1?,This passage names gold1,gold1\n")
    world.run("tpc,vanilla-rag")
    blocks = [
        source
        for page in ("data.md", "files.md", "leaderboards.md")
        for _, source in FENCED.findall(text(page))
    ]
    shown = commands("".join(blocks))
    assert {name for name, *_ in shown} == {"check", "leaderboard", "compare", "report", "score"}
    for command in shown:
        words = (map(str, Path().glob(word)) if "*" in word else [word] for word in command)
        status, _, err = world.cli(*chain.from_iterable(words))
        assert status == 0, f"{command}: {err}"


def test_every_command_shown_has_real_flags_methods_and_options():
    shown = [command for page in PAGES for command in commands(text(page))]
    assert {name for name, *_ in shown} == set(COMMANDS)
    for name, *arguments in shown:
        flags = dict(literal.partition("=")[::2] for literal in parse_flags(name, COMMANDS[name], arguments))
        if "--method" in flags and "--plugin" not in flags:
            make_method_recipes(split_list(flags["--method"].strip("'")), flags.get("--set", "").strip("'"))


def table_rows(source):
    """Each row's cells under its first, without marks. A name in several tables gets the cells of all."""
    found = {}
    for line in re.findall(r"^\|(.*)\|$", re.sub(r"</?ins>|[*`]", "", source), re.MULTILINE):
        name, *cells = map(str.strip, line.split("|"))
        found.setdefault(name, []).extend(cells)
    return found


def test_the_headline_figures_are_the_leaderboards():
    ours = table_rows(text("README.md").partition("## Results")[2].partition("\n## ")[0])
    page = (ROOT / "leaderboards/benchmarks.smollm2-360m/README.md").read_text("utf-8")
    theirs = table_rows(page.partition("<summary>By task")[0])
    *columns, _ = ours.pop("Method")  # the last describes the method
    del ours["---"]
    assert len(ours) == 9
    for name, (*cells, _) in ours.items():
        for column, cell in zip(columns, cells, strict=True):
            figure = theirs[name][theirs["Method"].index(column)]
            assert cell in (figure, figure.split()[0]), f"{name}, {column}"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text(page))):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def quoted(source):
    return set(re.findall(r"`(\w+)`", source))


def test_the_public_names_are_those_listed():
    table = re.findall(r"^\|.*", text("extending.md").partition("## Public names")[2], re.MULTILINE)
    assert quoted("".join(table)) == set(harness.__all__)


def keys(value):
    """Those of nested JSON, less a prompt's own, and those that a method or a library chooses."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item)}
    if not isinstance(value, dict):
        return set()
    free = ("prompt", "options", "details", "versions", "report")
    return set(value) | keys([inner for key, inner in value.items() if key not in free])


def test_every_stored_key_is_described(world):
    world.run("tpc")
    harness.fit("tpc", "qa.jsonl", "fitted", set="tau=0.5")
    found = keys([*stored("tpc"), json.loads(Path("fitted/method.json").read_text())])
    assert {"tokens_read", "verdict", "checksum"} <= found
    assert found - quoted(text("formats.md")) == set()
