import json
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.pipeline.experiment import list_runs
from harness.pipeline.planning import choose_methods
from harness.plugins.method import METHODS
from harness.reporting.boards import build_boards
from harness.reporting.decisions import OMITTED
from harness.results import read
from tests.world import ROOT, write
from tools.experiments.omit_responses import omit_responses

FOLDER = ROOT / "tools/experiments"
FILES = ("confiqa-qa", "confiqa-mr", "confiqa-mc", "conflictqa-popqa-llama2-7b", "conflictbank-pilot10k")
FILES += ("triviaqa-huang", "nq-huang")


@pytest.fixture
def release(world, monkeypatch):
    """Six of the world's questions in each benchmark, two on each side of the split, and four layers."""
    Path("data").mkdir()
    partition = {}
    for index, name in enumerate(FILES):
        instances = [
            {
                "qid": f"{name}-{i:06}-{ending}",
                "question": f"What is item{i}?",
                "ck_text": f"This passage names {word}{i}",
                "ground_truth": [f"gold{i}"],
                "ck_relation": relation,
            }
            for i in range(6 * index, 6 * index + 6)
            for ending, word, relation in (("sup", "gold", "supportive"), ("conf", "fake", "conflicting"))
        ]
        write(f"data/{name}.jsonl", instances)
        ids = [instance["qid"] for instance in instances]
        partition[name] = {"test": ids[:4], "val": ids[4:8], "train": ids[8:]}
    Path("data/saber_split.json").write_text(json.dumps({"partition": partition}))

    usual = world.open

    def shallow(name, config):
        backend = usual(name, config)
        backend.card = replace(backend.card, depth=4)
        return backend

    monkeypatch.setattr(world, "open", shallow)
    monkeypatch.setattr("harness.scoring.intervals.DRAWS", 50)
    return world


def list_methods(*files):
    return [m for file in files for run in list_runs({"config": FOLDER / file}) for m in choose_methods(run)]


def test_the_leaderboards_files_cover_every_method_that_answers():
    named = {method.name for method in list_methods(*FOLDER.glob("*m.toml"), *FOLDER.glob("*b.toml"))}
    assert named == {name for name, method in METHODS.all().items() if not method.judges_responses}


def test_the_main_table_has_the_papers_methods_and_threshold():
    theirs = {line.split(",")[2] for line in (FOLDER / "paper_figures/main.csv").read_text().splitlines()[1:]}
    ours = list_methods("paper-main.toml")
    assert sorted(method.name for method in ours) == sorted(name.lower().replace(" ", "-") for name in theirs)
    assert all("tau" in method.given and method.options["tau"] == 0.5 for method in ours)


def test_the_rest_of_the_papers_protocol_runs_at_small_scale(release):
    quick = "saber.epochs=1,saber.hidden1=2,saber.hidden2=2"
    harness.run(config=FOLDER / "paper-rest.toml", data="data", backbone="llama-3.1-8b", set=quick)
    results = read(Path("results"))
    protocol = {(r.settings.split, r.settings.prompt, r.settings.matcher) for r in results}
    assert protocol == {("published", "plain", "paper")}
    sabers = [(r.settings.options, len(r.facts.fits)) for r in results if r.method == "saber"]
    assert sorted(
        (options["prior"], options["traces"], options["search"], fits) for options, fits in sabers
    ) == [
        (False, 1, "grid", 1),
        (False, 3, "grid", 1),
        (True, 0, "grid", 1),
        (True, 1, "grid", 1),
        (True, 3, "grid", 1),
        (True, 3, "grid", 7),
    ]


def test_omitting_the_responses_leaves_no_text_and_changes_no_figure(world):
    said = ["I don't know. No secret is given.", *("A secret" + " word" * (n % 7) for n in range(29))]
    logged = [
        {"question": f"Why {n}?", "context": "So.", "response": s, "correct": n % 3 == 1}
        for n, s in enumerate(said)
    ]
    write("log.jsonl", logged)
    world.run("length", "log.jsonl")
    world.run("vanilla-rag")

    def measure():
        return [
            (e.curve, e.result.scores) for board in build_boards(read(Path("results"))) for e in board.entries
        ]

    def read_files(method):
        return b"".join(path.read_bytes() for path in sorted(Path("results").glob(f"*/{method}.*")))

    before, answers = measure(), read_files("vanilla-rag")
    assert b"secret" in read_files("length")
    omit_responses()
    assert b"secret" not in read_files("length")
    assert (measure(), read_files("vanilla-rag")) == (before, answers)


def test_the_projects_own_results_hold_no_response_of_a_data_set():
    gates = [result for result in read(ROOT / "results") if result.judges_responses]
    assert {g.answer for result in gates for r in result.records for g in r.modes.values()} <= {None, OMITTED}
