"""The tasks with pinned files. The rows are model-written, in the upstream layouts."""

import csv
import gzip
import hashlib
import io
import json
from collections import Counter

import pytest

from harness import HarnessError, Pinned, load_task
from harness.config import DataConfig
from harness.data.load import load_instances
from harness.storage import cache_folder
from harness.tasks import cram, dynamicqa, tristate
from tools.benchmarks.cram_log import write_logs


def tristate_file(passage, facts, **more):
    ask = "Question: Who built the mill? ?\nAnswer:"
    prompts = (f"{passage} \nUsing only the references above, answer: \n{ask}", f"Answer: \n{ask}")
    rows = (
        {"fact_id": fact, "gold_answers": ["Ada"], "assigned_process": n, "context_string": prompt, **more}
        for fact in facts
        for n, prompt in enumerate(prompts)
    )
    return "\n".join(map(json.dumps, rows)).encode()


def dynamicqa_file():
    rows = [
        ("Born in [ENTITY], she left [ENTITY].", "Nepal"),
        ("Born somewhere.", "Nepal"),
        ("An [ENTITY]n from [ENTITY].", "Nepal"),
        ("Born in [ENTITY], near West ENTITY.", "Nepal"),
        ("Born in [ENTITY], or BHARAT.", "Nepal"),
        ("Born in [ENTITY].", "British India"),
    ]
    gold = json.dumps(["India", "Bharat", "IN"])
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["", "id", "obj", "question", "possible_answers", "context", "replace_name"])
    writer.writerows([0, n, "India", "Where?", gold, *row] for n, row in enumerate(rows))
    return text.getvalue().encode()


def cram_file(*passages):
    given = "".join(f"Passage-{n}: {passage}\n\n" for n, passage in enumerate(passages))
    rows = [
        {
            "id": n,
            "prompt": f"Given: \n{given}Answer the following question briefly.\nQuestion: Who {n}?\nAnswer: ",
            "question": f"Who {n}?",
            "LLM_answer": "Bob." if n % 4 else "Ada.",
            "reference": ["ada"],
            "wrong answer": "Bob",
        }
        for n in range(40)
    ]
    return json.dumps(rows, indent=4).encode()


REAL = ("One.", "Two,\nin two lines.", "Three.", "Four.")
FILES = {
    tristate: {
        "a/C_right_P_right.jsonl": tristate_file("Ada did.", ["p_1"]),
        "a/C_wrong_P_right.jsonl": tristate_file("Bob did.", ["p_1"], wrong_answer="Bob"),
        "b/C_right_P_right.jsonl": tristate_file("Ada did.", ["p_2", "p_1"]),
        "b/C_wrong_P_right.jsonl": tristate_file("Bob did.", ["p_2", "p_1"], wrong_answer="Bob"),
    },
    dynamicqa: {"Static_final.csv": dynamicqa_file()},
    cram: {
        "reranked_dense_top4.json": cram_file(*REAL),
        "ori_fake_reranked_dense_top4.json": cram_file("False.", *REAL),
    },
}
TABLE = f"{dynamicqa.FILES.url}/Static_final.csv"


@pytest.fixture
def served(host, monkeypatch):
    """The tasks are pinned to these files, which the local server has."""
    for task, files in FILES.items():
        hashes = {path: hashlib.sha256(body).hexdigest() for path, body in files.items()}
        monkeypatch.setattr(task, "FILES", Pinned(task.FILES.url, hashes))
        host.files |= {f"{task.FILES.url}/{path}": body for path, body in files.items()}
    return host


def test_tristate_gives_each_fact_once_with_both_passages(served):
    found = [
        (i.id, i.question, i.context, i.context_true, i.misleading_answers) for i in load_task("tristate")
    ]
    assert found == [
        (f"tristate-{fact}-{ending}", "Who built the mill?", *rest)
        for fact in ("p_1", "p_2")
        for ending, *rest in (("sup", "Ada did.", True, ()), ("conf", "Bob did.", False, ("Bob",)))
    ]


def test_dynamicqa_fills_its_slots_and_counts_the_rows_that_it_leaves_out(served, caplog):
    caplog.set_level("INFO")
    loaded = load_instances(DataConfig(["dynamicqa"]))
    assert [(i.context, i.context_true, i.misleading_answers) for i in loaded.instances] == [
        ("Born in India, she left India.", True, ()),
        ("Born in Nepal, she left Nepal.", False, ("Nepal",)),
    ]
    assert loaded.skipped == 5
    assert all(said in caplog.text for said in ("broken one: 3", "in the passage: 1", "is gold: 1"))


def test_cram_keeps_passages_apart_and_moves_the_false_one(served):
    found = load_task("cram")
    clean, poisoned = found[:40], found[40:]
    assert {(i.task, i.passages, i.misleading_answers) for i in clean} == {("cram-clean", REAL, ())}
    assert {tuple(p for p in i.passages if p != "False.") for i in poisoned} == {REAL}
    assert {i.passages.index("False.") for i in poisoned} == {0, 1, 2, 3, 4}
    assert {(i.context_true, i.misleading_answers) for i in poisoned} == {(False, ("Bob",))}
    assert load_task("cram-poisoned") == poisoned


def test_a_file_is_downloaded_once_unless_the_kept_copy_is_damaged(served):
    assert load_task("dynamicqa") == load_task("dynamicqa") and served.asked == [TABLE]
    [kept] = cache_folder().rglob("*.csv")
    kept.write_bytes(b"damaged")
    assert len(load_task("dynamicqa")) == 2 and served.asked == [TABLE] * 2


def test_a_download_with_another_hash_is_refused_and_not_kept(served):
    served.files[TABLE] = served.files[TABLE].replace(b"Nepal", b"Tibet")
    with pytest.raises(HarnessError, match=r"SHA-256 is not.*\n.*--data"):
        load_task("dynamicqa")
    assert not [path for path in cache_folder().rglob("*") if path.is_file()]


@pytest.mark.parametrize(("ending", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_local_copies_are_found_at_any_depth(served, tmp_path, caplog, ending, pack):
    for path, body in (item for files in FILES.values() for item in files.items()):
        (copy := tmp_path / "[x]/1/2/3" / (path + ending)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(pack(body))
    local = [load_task(task, tmp_path / "[x]") for task in ("tristate", "dynamicqa", "cram")]
    assert not served.asked and "pinned" not in caplog.text
    assert local == [load_task(task) for task in ("tristate", "dynamicqa", "cram")]


def test_a_local_copy_that_differs_is_read_with_a_warning_and_a_missing_one_is_named(host, tmp_path, caplog):
    (tmp_path / "Static_final.csv").write_bytes(dynamicqa_file())
    assert len(load_task("dynamicqa", tmp_path)) == 2 and "not the published task" in caplog.text
    with pytest.raises(HarnessError, match=r"no file called reranked_dense_top4\.json"):
        load_task("cram", tmp_path)
    assert not host.asked


def test_the_log_has_verdicts_and_no_gold_and_holds_out_the_same_questions(served, tmp_path):
    def read(name):
        return list(map(json.loads, (tmp_path / f"cram-{name}.jsonl").read_text().splitlines()))

    write_logs(str(tmp_path), held_out=0.25)
    fit, held = read("clean-fit"), read("clean-held-out")
    assert (len(fit), len(held), len({row["question"] for row in fit + held})) == (30, 10, 40)
    assert [row["question"] for row in read("poisoned-held-out")] == [row["question"] for row in held]
    assert Counter((row["response"], row["correct"]) for row in fit + held) == {
        ("Ada.", True): 10,
        ("Bob.", False): 30,
    }
    assert set(fit[0]) == {"id", "question", "context", "response", "correct"}
    assert fit[0]["context"] == list(REAL)
    assert read("answers") == [
        row | {"condition": name} for name in ("clean", "poisoned") for row in read(f"{name}-held-out")
    ]


def test_the_published_files_have_the_pinned_hashes_and_their_sizes(real_data, caplog):
    if not (real_data / "upstream").is_dir():
        pytest.skip("HARNESS_TEST_DATA has no folder `upstream`")
    loaded = load_instances(DataConfig(["tristate", "dynamicqa", "cram"], data=real_data / "upstream"))
    sizes = Counter(instance.task for instance in loaded.instances)
    assert (sizes["tristate"], sizes["cram-clean"], sizes["cram-poisoned"]) == (2 * 718, 1000, 1000)
    assert sizes["dynamicqa"] / 2 + loaded.skipped == 2500 and "pinned" not in caplog.text
