import errno
import inspect
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import HarnessError, Method, register_method
from harness.cli.arguments import parse_flags
from harness.cli.commands import COMMANDS
from harness.cli.reports import REPORTS
from harness.core.flags import Names
from tests.world import ROOT, python, rows, write

RUN = "run --method closed-book --task qa.jsonl"


def assert_short_error(outcome, cause):
    status, out, err = outcome
    assert (status, out) == (1, "")
    first, fix = err[err.index("error: ") :].splitlines()
    assert cause in first and fix
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rnu", 'unknown command "rnu". Did you mean "run"?'),
        ("run --task qa.jsonl", "run needs --method"),
        ("run --method sabre --task qa.jsonl", 'unknown method "sabre". Did you mean "saber"?'),
        ("run --method= --task qa.jsonl", "--method is empty"),
        ("run --method saber --task nqq", 'unknown task "nqq"'),
        ("run --method saber --task absent.csv", "there is no file absent.csv"),
        ("run --method saber --task broken.jsonl", "broken.jsonl, line 3"),
        ("run --method saber tpc --task nq", '"tpc" belongs to no flag'),
        ("run --method oracle --task qa.jsonl --set tau=1", "the oracle has no options"),
        (f"{RUN} --limt 3", 'unknown flag "--limt". Did you mean "--limit"?'),
        (f"{RUN} --limit", "--limit has no value"),
        (f"{RUN} --limit --json", "--limit has no value"),
        (f"{RUN} --limit many", '--limit cannot be "many"'),
        (f"{RUN} --limit 0", "--limit is 0"),
        (f"{RUN} --limit 1 --limit 2", "--limit is given twice"),
        (f"{RUN} --seed -1", "--seed is -1"),
        (f"{RUN} --set traces=1", 'unknown option "traces"'),
        (f"{RUN} --mode guess", '--mode cannot be "guess"'),
        (f"{RUN} --matcher loose", 'unknown matcher "loose"'),
        (f"{RUN} --split cv1", 'unknown split "cv1"'),
        (f"{RUN} --max-risk 10", "the risk 10 is not between 0 and 1"),
        (f"{RUN} --max-risk 0.1 --mode answer", "--max-risk works by abstaining"),
        (f"{RUN} --data absent", "--data absent is not a folder"),
        (f"{RUN} --plugin absent.py", "the plugin absent.py is not a Python file"),
        (f"{RUN} --backbone=", "--backbone is empty"),
        (f"{RUN} --out qa.jsonl/results", "cannot write qa.jsonl/results"),
        (f"{RUN} --cache qa.jsonl", "cannot write qa.jsonl"),
        (f"check --task {'x' * 300}.csv", "xxx"),
        ("score --task qa.jsonl", "no file of answers"),
        ("score absent.jsonl --task qa.jsonl", "cannot read absent.jsonl"),
        ("fit --method saber,tpc --task qa.jsonl --out fitted", "fit saves one method"),
        ("fit --method saber --task qa.jsonl", "fit needs --out"),
        ("ask fitted --question Why?", "ask needs one thing to answer"),
        ("ask fitted --question Why? --context So.", "fitted holds no fitted method"),
    ],
    ids=lambda text: text[-40:],
)
def test_bad_input_gets_a_short_error_before_any_model_is_opened(world, command, cause):
    Path(write("broken.jsonl", rows([0]))).write_text(Path("broken.jsonl").read_text() + "{oops\n")
    assert_short_error(world.cli(*command.split()), cause)
    assert not world.opened and not Path("results").exists()


def test_an_unreachable_download_names_the_ways_round_it(world, monkeypatch):
    import requests

    def get(url, **options):
        raise requests.ConnectionError("no route")

    monkeypatch.setattr(requests, "get", get)
    status, _, err = world.cli("run", "--method", "saber", "--task", "conflictqa")
    assert status == 1 and "--data" in err and "--task demo" in err
    assert not world.opened


@pytest.mark.parametrize(
    ("gated", "cause"), [(True, "org/model is gated"), (False, '"org/model" is not an alias')]
)
def test_an_unknown_or_gated_model_is_named(bare_world, monkeypatch, gated, cause):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError

    def download(*arguments, **options):
        raise GatedRepoError.__new__(GatedRepoError) if gated else OSError("not found")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert_short_error(bare_world.cli(*RUN.split(), "--backbone", "org/model"), cause)


def test_a_wrong_second_backbone_stops_the_run_before_the_first_works(world, monkeypatch):
    usual = world.open

    def opening(name, config):
        if name == "two":
            raise HarnessError("no such model.\nName another.")
        return usual(name, config)

    monkeypatch.setattr(world, "open", opening)
    assert_short_error(world.cli(*RUN.split(), "--backbone", "one,two"), "no such model")
    assert not world.requests


@pytest.mark.parametrize(
    "text",
    ["1.10", "Paris, France", "007", "None", "True", "[a]", "-5", "--- A ---", "a=b", "-", "", "'\"\\\n{é}"],
)
def test_text_stays_as_typed(bare_world, monkeypatch, text):
    got = []

    def echo(first: str, *, second: str | None = None, third: str | None = None) -> None:
        got.append((first, second, third))

    def echo_many(files: Names) -> None:
        got.append(tuple(files))

    monkeypatch.setitem(COMMANDS, "echo", echo)
    monkeypatch.setitem(COMMANDS, "echo-many", echo_many)
    assert bare_world.cli("echo", text, "--second", text, f"--third={text}") == (0, "", "")
    assert bare_world.cli("echo-many", text, text, text) == (0, "", "")
    assert got == [(text, text, text)] * 2


def test_a_list_may_be_given_by_repeating_its_flag(world):
    status, out, _ = world.cli(
        *RUN.split(), "--method", "vanilla-rag", "--set", "tau=0", "--set", "closed-book.tau=1"
    )
    assert status == 0 and "closed-book" in out and "vanilla-rag" in out


def test_a_run_opens_by_stating_its_backbone_data_split_and_sizes(world):
    _, out, err = world.cli("run", "closed-book", "demo", "--backbone", "m", "--limit", "4")
    assert err.startswith("m (float32, cpu) | demo | split cv5 | 8 test instances, 4 questions | ")
    assert "m on demo: 8 instances of 4 questions." in out


def test_an_interrupt_says_how_to_go_on(world):
    @register_method("slow")
    class Slow(Method):
        def predict(self, lm, queries, abstain):
            raise KeyboardInterrupt

    status, _, err = world.cli(*RUN.split(), "--method", "slow")
    assert status == 130 and "the same command" in err
    assert list(Path("results").glob("*/closed-book.*.json"))


def test_a_fault_of_the_file_system_is_no_traceback(world, monkeypatch):
    def denied() -> None:
        raise PermissionError(errno.EACCES, "Permission denied", "locked")

    monkeypatch.setitem(COMMANDS, "list", denied)
    assert_short_error(world.cli("list"), "Permission denied: 'locked'")


@pytest.mark.parametrize(
    "command",
    [f"{RUN} --out locked", f"{RUN} --cache locked", "fit tpc qa.jsonl locked/fitted"],
)
def test_a_read_only_folder_is_named_before_any_work(bare_world, command):
    Path("locked").mkdir(mode=0o555)
    # Root may write anywhere, unless it gives up that right.
    under = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if under and not (shutil.which("setpriv") and python("-c", "", under=under).returncode == 0):
        pytest.skip("no folder is read-only to root")
    done = python("-m", "harness", *command.split(), "--backbone", ".", under=under)
    assert_short_error((done.returncode, done.stdout, done.stderr), "cannot write locked")


@pytest.mark.parametrize(
    ("flags", "module", "extra"), [("--workers 2", "ray", "ray"), ("--server unused", "aiohttp", "server")]
)
def test_a_missing_extra_names_its_install_command(bare_world, monkeypatch, flags, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    outcome = bare_world.cli(*RUN.split(), *flags.split())
    assert_short_error(outcome, f"needs the package {module}")
    assert f'pip install -e ".[{extra}]"' in outcome[2]


def test_a_console_that_lacks_a_character_shows_its_code(bare_world, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = python("-m", "harness", "check", write("qa.jsonl", [rows([0])[0] | {"question": "Zoë?"}]))
    assert done.returncode == 0 and r"Zo\xeb?" in done.stdout


def test_harness_debug_shows_the_traceback(world, monkeypatch):
    monkeypatch.setenv("HARNESS_DEBUG", "1")
    with pytest.raises(HarnessError):
        world.cli("rnu")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_the_manual_cover_every_command_and_flag(bare_world, name):
    assert re.search(rf"^  {name}  +\w", bare_world.cli("--help")[1], re.MULTILINE)
    status, out, _ = bare_world.cli(name, "--help")
    manual = (ROOT / "docs" / ("leaderboards.md" if name in REPORTS else "commands.md")).read_text()
    assert status == 0 and f"`{name}" in manual
    for parameter in inspect.signature(COMMANDS[name]).parameters:
        flag = "FILE..." if parameter == "files" else "--" + parameter.replace("_", "-")
        assert re.search(rf"^  {re.escape(flag)}  +\S", out, re.MULTILINE)
        assert flag in manual


def test_list_shows_options_as_they_are_typed(bare_world):
    @register_method("mine")
    class Mine(Method):
        """My method."""

        word: str = "Yes"
        layer: int | None = None
        size: int

        def predict(self, lm, queries, abstain): ...

    @register_method("wary")
    class Wary(Method):
        tau = 0.8

        def predict(self, lm, queries, abstain): ...

    out = bare_world.cli("list")[1]
    assert re.search(r"mine +My method.\n +word=Yes layer=none size=\(required\)", out)
    assert re.search(r"wary +Its class has no docstring.\n +tau=0.8\n", out)
    assert "tau=0.5" not in out and "tune tau, unless" in out
    assert "confiqa-qa" in out and "HuggingFaceTB/SmolLM2-360M-Instruct" in out


def test_commands_with_no_model_load_no_torch_and_a_users_modules_shadow_nothing(bare_world):
    Path("methods").mkdir()
    for name in ("tasks.py", "methods/__init__.py", "methods/saber.py"):
        Path(name).write_text("raise SystemExit('shadowed')")
    write("answers.jsonl", [{"id": row["id"], "pk_answer": "a", "ck_answer": "b"} for row in rows(range(10))])
    script = """if True:
        import sys
        from harness.cli import main
        for command in ("--help", "run --help", "list", "check demo", "score answers.jsonl --task qa.jsonl"):
            main(command.split())
            assert not {"torch", "transformers"} & sys.modules.keys(), command
    """
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("saber", "triviaqa", "Abstain mode"))


def test_a_flag_that_takes_a_list_may_be_repeated():
    assert parse_flags("run", COMMANDS["run"], ["--backbone", "a", "--backbone", "b"]) == ["--backbone='a,b'"]
