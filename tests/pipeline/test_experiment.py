import json
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import pytest

import harness
import harness.methods
from harness import HarnessError, Method, Prediction, register_method
from harness.plugins.method import METHODS
from harness.results import read
from tests.models import save_classifier
from tests.world import rows, write

TOP = 'task = "qa.jsonl"\nsplit = "cv2"\n'


@pytest.fixture
def knob(world):
    """A method with options, which notes the options of each of its predictions."""
    calls = []

    @register_method("knob")
    class Knob(Method):
        turn: float = 0.0
        word: str = "none"

        def predict(self, lm, queries, abstain):
            calls.append((self.turn, self.word))
            return [Prediction(paths.ck.text if self.turn else paths.pk.text) for paths in lm.paths(queries)]

    return calls


def run(text, **flags):
    Path("e.toml").write_text(text)
    return harness.run(config="e.toml", **flags)


def list_stored(*settings):
    return sorted(
        (r.method, *(r.settings.options.get(s, getattr(r.settings, s, None)) for s in settings))
        for r in read(Path("results"))
        if r.method != "oracle"
    )


def test_runs_inherit_the_top_level_and_every_combination_is_stored_once(world, knob):
    found = run(
        f"""{TOP}
        backbone = ["a", "b"]
        limit = 4
        set = {{ knob.word = "x, y=z" }}
        [[run]]
        method = ["tpc", "closed-book"]
        limit = 3
        [[run]]
        method = "knob,tpc"
        sweep = {{ "knob.turn" = [0, 0.5], prompt = ["plain", "short"] }}
        """
    )
    on_one = [("closed-book", 3, "short", None, None), ("tpc", 3, "short", None, None)]
    on_one += [("tpc", 4, prompt, None, None) for prompt in ("plain", "short")]
    on_one += [("knob", 4, prompt, turn, "x, y=z") for prompt in ("plain", "short") for turn in (0, 0.5)]
    assert list_stored("limit", "prompt", "turn", "word") == sorted(on_one * 2)
    assert len(found) == 2 * (len(on_one) + 3)  # with an oracle for each limit and prompt
    assert len(world.opened) == 2


def test_a_flag_wins_over_the_file_even_at_its_default(world, knob):
    Path("e.toml").write_text(
        f"""{TOP}
        prompt = "plain"
        [sweep]
        limit = [2, 3]
        knob.turn = [1, 2]
        [[run]]
        method = "knob"
        seed = 5
        set = "word=kept"
        """
    )
    flags = ["--prompt", "short", "--seed", "0", "--limit", "4", "--set", "turn=7"]
    assert world.cli("run", "--config", "e.toml", *flags)[0] == 0
    assert list_stored("prompt", "seed", "limit", "turn", "word") == [("knob", "short", 0, 4, 7, "kept")]
    assert {row["method"] for row in harness.run("tpc", config="e.toml")} == {"tpc", "oracle"}


def test_a_stored_result_is_skipped_until_something_that_decides_it_changes(world, knob, tmp_path):
    text = f'{TOP}method = ["knob", "tpc", "signals"]\n'
    first = run(text)
    knob.clear()
    world.opened.clear()
    assert run(text, cache=tmp_path / "empty") == first
    assert not (world.requests or knob)

    # tpc's threshold was tuned above, and its fixed default is another result.
    run(text, set="tpc.tau=0.5")
    assert not knob
    assert list_stored().count(("tpc",)) == 2

    for change in (
        lambda: next(Path("results").glob("*/knob.*.jsonl")).write_text("damaged"),
        lambda: write("qa.jsonl", rows(range(1, 11))),
    ):
        change()
        run(text, method="knob")
        assert knob
        knob.clear()


def test_a_second_model_that_was_trained_again_makes_a_new_result(world):
    @register_method("judged")
    class Judged(Method):
        judge: str = "judge"

        def predict(self, lm, queries, abstain):
            (chances,) = lm.classify(self.judge, [("a", "b")])
            return [Prediction(p.ck.text if chances["yes"] > 0.5 else p.pk.text) for p in lm.paths(queries)]

    for yes, accuracy in ((0.9, 50), (0.1, 40)):
        save_classifier("judge", yes=yes, no=1 - yes)
        (row,) = (row for row in run(f'{TOP}method = "judged"') if row["method"] == "judged")
        assert row["metrics"]["acc"] == accuracy
    assert "already stored: 2" in world.cli("run", "--config", "e.toml")[2]


def test_an_edit_in_the_methods_folder_makes_a_new_result(world, tmp_path, monkeypatch):
    monkeypatch.setattr(harness.methods, "__path__", [*harness.methods.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "w.json").write_text('"pk"')
    (tmp_path / "mine.py").write_text(
        "from harness import Method, Prediction, register_method\n"
        "from ._choice import PATH\n"
        "@register_method('mine')\n"
        "class Mine(Method):\n"
        "    def predict(self, lm, queries, abstain):\n"
        "        return [Prediction(getattr(paths, PATH).text) for paths in lm.paths(queries)]\n"
    )
    weighed = (
        "import json, pathlib; PATH = json.loads(pathlib.Path(__file__).with_name('w.json').read_text())"
    )
    for file, text, accuracy in (
        ("_choice.py", "PATH = 'ck'", 50),
        ("_choice.py", weighed, 40),
        ("w.json", '"ck"', 50),
    ):
        (tmp_path / file).write_text(text)
        invalidate_caches()
        import_module("harness.methods.mine")
        (row,) = (row for row in run(f'{TOP}method = "mine"') if row["method"] == "mine")
        assert row["metrics"]["acc"] == accuracy
        assert "already stored: 2" in world.cli("run", "--config", "e.toml")[2]
        METHODS.remove("mine")
        del sys.modules["harness.methods.mine"], sys.modules["harness.methods._choice"]


def test_a_fixed_threshold_does_not_stand_for_a_tuned_one(world):
    run(f'{TOP}method = "tpc"\nset = "tau=0.5"')
    (row,) = (row for row in run(f'{TOP}method = "tpc"') if row["method"] == "tpc")
    assert row["settings"]["tune"] == {"tau": []}


def test_a_sweep_is_printed_as_rows_of_its_own_and_not_as_seeds(world, knob):
    Path("e.toml").write_text(
        f'{TOP}method = "knob"\nmode = "answer"\n[sweep]\nturn = [0, 1]\nprompt = ["plain", "short"]'
    )
    _, out, _ = world.cli("run", "--config", "e.toml")
    accuracies = [line.split()[:3] for line in out.splitlines() if line.startswith("knob") and "[" in line]
    assert accuracies == [["knob", "(turn=0.0)", "40.0"], ["knob", "(turn=1.0)", "50.0"]] * 2
    assert "(prompt=plain)" in out and "(prompt=short)" in out
    assert len(json.loads(world.cli("run", "--config", "e.toml", "--json")[1])) == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('backbon = "a"', 'e.toml: unknown key "backbon". Did you mean "backbone"?'),
        ('[[runs]]\nmethod = "tpc"', 'Did you mean "run"?'),
        ('[[run]]\nmethod = "tpc"\n[[run]]\nmethd = "cad"', 'Did you mean "method"?'),
        ('method = "cad"\n[sweep]\n"cad.alpah" = [1]', 'Did you mean "cad.alpha"?'),
        ('method = "cad"\n[sweep]\n"cda.alpha" = [1]', 'Did you mean "cad.alpha"?'),
        ('method = "cad"\n[sweep]\npromt = ["plain"]', 'Did you mean "prompt"?'),
        ('method = "cad"\ntune = "cad.alfa=1:2"', 'Did you mean "cad.alpha"?'),
        ('method = "cad"\ncad.alpha = 1', "Set an option with set ="),
        (
            '[[run]]\nmethod = "cad"\n[[run]]\nmethod = "tpc"\nset = "cad.alpha=1"',
            "the method cad is not run",
        ),
        ('method = "cad"\n[sweep]\ncad.alpha = 1', "no list of values"),
        ('method = "cad"\n[sweep]\ncad.alpha = [1, "much"]', 'cad.alpha cannot be "much"'),
        ('method = "tpc"\nlimit = [1, 2]', "list them under [sweep]"),
        ('method = "tpc"\nlimit = 1.5', 'limit cannot be "1.5"'),
        ('method = "tpc"\njson = true', "Give --json as a flag"),
        ('[run]\nmethod = "tpc"', "double brackets"),
        ("method = tpc", "line 3"),
        ("", "run needs --method"),
        ('[[run]]\nmethod = "tpc"\n[[run]]\nmethod = "tpc"\ntask = "absent.csv"', "no file absent.csv"),
        ("[sweep]\n" + "".join(f"k{n} = [1, 2]\n" for n in range(40)), "more than 1,000 runs"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_fault_anywhere_in_the_file_fails_before_any_model_is_opened(world, text, cause):
    with pytest.raises(HarnessError) as error:
        run(TOP + text)
    assert cause in str(error.value)
    assert not world.opened


@pytest.mark.parametrize(
    "runs",
    [
        'method = "vanilla-rag,signals,saber-fast,probe"',
        'method = "probe,saber-fast,signals,vanilla-rag"',
        '[[run]]\nmethod = "tpc"\n[[run]]\nmethod = "saber-fast"\nsweep = { layer = [2, 4] }',
    ],
)
def test_each_prompt_is_read_once_whatever_the_order_of_the_methods(
    bare_world, tiny_model, monkeypatch, runs
):
    from harness.backbone.local.backend import LocalBackend

    @register_method("probe")
    class Probe(Method):
        def prepare(self, lm, queries):
            lm.paths(queries, layers=[1])

        def predict(self, lm, queries, abstain):
            return [Prediction(str(paths.pk.states[1].shape)) for paths in lm.paths(queries, layers=[1])]

    read, usual = [], LocalBackend.run

    def count(backend, requests, intervention):
        for batch in usual(backend, requests, intervention):
            read.extend(response.read for _, response in batch)
            yield batch

    monkeypatch.setattr(LocalBackend, "run", count)
    Path("few.toml").write_text("max_tokens = 2")
    flags = {"backbone": str(tiny_model), "prompt": "few.toml", "mode": "answer", "limit": 4}
    alone = run(TOP, method="saber-fast", cache="alone", **flags)[0]["cost"]["tokens_read"]
    assert sum(read) == alone
    read.clear()
    run(TOP + runs, **flags)
    assert sum(read) == alone
