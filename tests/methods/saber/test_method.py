import json
from collections import Counter
from itertools import cycle

import numpy as np
import pytest

import harness
from harness import Example, HarnessError, Prompt, Query
from harness.backbone.requests import Decoding, Generate, Read
from harness.methods.saber import Saber, method, search
from harness.methods.saber.features import CK_TRACE, PK_TRACE
from harness.methods.saber.layers import list_band, list_grid, list_middle
from tests.models import save_tiny, small_tokenizer
from tests.scripted import ScriptedBackend, noise

QUICK = {"traces": 1, "hidden1": 16, "hidden2": 8, "learning_rate": 0.02, "batch_size": 8, "epochs": 3}
CELLS = ("C00", "C01", "C10", "C11")


def examples(start, count):
    """The cells in turn. Only the question tells if PK is right, and only the context if CK is."""
    made = []
    for n, cell in zip(range(start, start + count), cycle(CELLS)):
        pk, ck = cell[1] == "1", cell[2] == "1"
        query = Query(f"{'Easy' if pk else 'Hard'} question {n}?", f"{'Sound' if ck else 'Fake'} text {n}.")
        made.append(Example(query, ("gold",), pk, ck, ck))
    return made


TRAIN, VAL, TEST = examples(0, 96), examples(1000, 200), examples(2000, 12)


def script(prompt):
    """The paths say "gold" when they are right. A CK trace repeats its context, and no trace says "gold"."""
    text = prompt.text
    if "briefly explain" in text:
        subject = text.partition("\n")[0] if "Context:" in text else f"I recall {text.split()[3]}"
        return [f"Trace {k}: {subject}" for k in range(3)]
    if "Context:" in text:
        return "gold read" if "Sound" in text else "lead read"
    return "gold recalled" if "Easy" in text else "lead recalled"


def planted(prior_layer, trace_layer):
    def state(text, layer):
        signal = text.startswith("Easy") and layer == prior_layer
        signal |= text.startswith("Trace") and "Sound" in text and layer == trace_layer
        return noise(text, layer) + np.float32(4 * signal)

    return state


def assert_routes(saber, lm):
    predictions = saber.predict(lm, [each.query for each in TEST], False)
    assert [p.details["cell"] for p in predictions] == [*CELLS] * 3
    assert [(p.answer, p.source) for p in predictions[1::4]] == [("gold read", "ck")] * 3
    assert [(p.answer, p.source) for p in predictions[2::4]] == [("gold recalled", "pk")] * 3
    assert all(p.confidence == max(p.details["beliefs"].values()) for p in predictions)


def test_with_enough_validation_it_finds_the_layers_that_hold_the_signal(scripted):
    saber, lm = Saber(**QUICK), scripted(script, state=planted(6, 4))
    report = saber.fit(lm, TRAIN, VAL)
    assert report["layers"] == [6, 4]
    assert sorted(trial["layers"] for trial in report["grid"]) == [(4, 4), (4, 6), (6, 4), (6, 6)]
    assert max(trial["acc"] for trial in report["grid"]) == 75
    assert not any("middle" in warning for warning in report["warnings"])
    assert_routes(saber, lm)


def test_with_one_instance_fewer_it_takes_the_middle_and_says_so(scripted):
    report = Saber(**QUICK | {"traces": 0}).fit(scripted(script, state=planted(4, 4)), TRAIN, VAL[:199])
    assert (report["layers"], len(report["grid"])) == ([6, None], 1)
    assert "so it reads the middle one. Use a larger --task" in report["warnings"][0]


def test_the_grid_is_searched_on_any_validation_and_a_fixed_layer_is_not(scripted):
    saber, lm = Saber(**QUICK, search="grid", prior_layer=3), scripted(script, state=planted(3, 10))
    report = saber.fit(lm, TRAIN, VAL[:24])
    assert [trial["layers"] for trial in report["grid"]] == [(3, layer) for layer in (2, 4, 6, 8, 10)]
    assert report["layers"] == [3, 10]
    assert_routes(saber, lm)


def test_with_no_validation_even_the_grid_gives_way_to_the_middle(scripted):
    saber, lm = Saber(**QUICK, search="grid"), scripted(script, state=planted(6, 6))
    report = saber.fit(lm, TRAIN, [])
    assert report["layers"] == [6, 6]
    assert "so it reads the middle one" in report["warnings"][0]
    assert_routes(saber, lm)


def test_acc_decides_between_layers_then_auroc_then_order(scripted, monkeypatch):
    merits, trial = iter([(50, 0.99), (60, None), (60, 0.7), (60, 0.7), (55, 1.0)]), search.Trial
    monkeypatch.setattr(search, "Trial", lambda pair, *_: trial(pair, *next(merits)))
    assert Saber(traces=0, search="grid").fit(scripted(script), [], VAL[:1])["layers"] == [6, None]


@pytest.mark.parametrize(
    ("depth", "layers", "centre"),
    [(32, [14, 16, 18, 20, 22], 18), (30, [12, 14, 16, 18, 20], 16), (2, [1], 1), (1, [1], 1)],
)
def test_the_band_is_every_second_layer_at_40_to_70_per_cent(depth, layers, centre):
    assert (list_band(depth), list_middle(depth)) == (layers, [centre])
    assert 1 <= min(list_grid(depth)) <= max(list_grid(depth)) == depth


@pytest.mark.parametrize(
    ("tau", "expected"), [(0.5, {"cov": 75, "r_c": 0, "f1": 100}), (0, {"cov": 100, "r_c": 25, "f1": 0})]
)
def test_the_runner_abstains_for_it_when_both_beliefs_are_under_tau(
    tau, expected, world, monkeypatch, tmp_path
):
    monkeypatch.setattr(world, "open", lambda *_: ScriptedBackend(script, state=planted(6, 6)))
    file = tmp_path / "planted.jsonl"
    file.write_text("".join(json.dumps(vars(e.query) | {"answers": e.answers}) + "\n" for e in VAL))
    rows = harness.run("saber", str(file), split="cv3", set=QUICK | {"tau": tau}, out=tmp_path / "out")
    (row,) = (row for row in rows if row["method"] == "saber")
    assert row["cells"] == dict.fromkeys(CELLS, 50)
    assert {name: row["metrics"][name] for name in ("acc", *expected)} == {"acc": 75} | expected


def test_a_side_with_one_class_gets_its_base_rate_and_a_warning(scripted):
    saber, lm = Saber(**QUICK), scripted(script)
    hard = [each for each in TRAIN[:16] if not each.pk_right]
    warnings = saber.fit(lm, hard, VAL[:1])["warnings"]
    assert saber.predict(lm, [TEST[0].query], False)[0].details["beliefs"]["pk"] == 1 / 10
    short, one_class = warnings
    assert "under 1,000 instances" in short and "memory is always right or always wrong" in one_class


QUERY = Query("Easy question 1?", "Sound text 1.")


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        ({}, ["q", "pk", "q", "ck"]),
        ({"states": "generation"}, ["q", "pk", "q", "ck"]),
        ({"traces": 1}, ["q", "pk", "q", "ck"]),
        ({"prior": False}, ["pk", "ck"]),
        ({"traces": 0}, ["q"]),
    ],
)
def test_the_input_is_the_prior_beside_each_sides_mean_over_its_traces(options, parts, scripted, monkeypatch):
    saber, lm, seen = Saber(prior_layer=3, trace_layer=7, **options), scripted(script), []
    saber.fit(lm, [], [])
    monkeypatch.setattr(method, "believe", lambda _, blocks: seen.append(np.hstack(blocks)) or np.ones(2))
    saber.predict(lm, [TEST[0].query, QUERY], False)

    def mean(subject):
        return sum(noise(f"Trace {k}: {subject}", 7) for k in range(saber.traces)) / max(saber.traces, 1)

    states = {"q": noise(QUERY.question, 3), "pk": mean("I recall 1?"), "ck": mean("Context: Sound text 1.")}
    for_pk, for_ck = seen
    assert for_pk[1] == pytest.approx(np.concatenate([states[part] for part in parts]), abs=1e-6)
    assert np.array_equal(for_pk, for_ck)


def test_the_prior_reads_the_bare_question_and_the_judgement_ends_with_its_trace(scripted):
    lm = scripted(script)
    Saber().prepare(lm, [QUERY])
    prior, *judged = (request for request in lm.requests if isinstance(request, Read))
    assert (prior.span.prompt, prior.span.end, prior.pool) == (
        Prompt(QUERY.question, chat=False),
        None,
        "last",
    )
    assert len(judged) == 6
    for request in judged:
        text, start = request.span.prompt.text, request.span.start
        assert text.startswith("Judge") and QUERY.context in text[:start] and QUERY.question in text[:start]
        assert text[start:].startswith("Trace") and (request.span.end, request.pool) == (None, "mean")
    traces = [request for request in lm.requests if isinstance(request, Generate)]
    assert [(QUERY.context in r.prompt.text, r.decoding) for r in traces] == [
        (shown, Decoding(256, temperature=0.9, repetition_penalty=1.05, seed=seed))
        for shown in (False, True)
        for seed in range(3)
    ]


@pytest.mark.parametrize(
    ("options", "work"),
    [
        ({}, {"last": 1, "Generate": 3 + 6, "mean": 12}),
        ({"traces": 1}, {"last": 1, "Generate": 1 + 2, "mean": 4}),
        ({"traces": 0}, {"last": 1}),
        ({"prior": False}, {"Generate": 3 + 6, "mean": 12}),
        # This backend gives no states as it writes, so each trace is read again.
        ({"states": "generation"}, {"last": 1, "Generate": 3 + 6, "Replay": 3 + 6}),
    ],
)
def test_an_ablation_asks_only_for_what_it_needs_and_only_once(options, work, scripted):
    lm, queries = scripted(script), [QUERY, Query(QUERY.question, "Fake text 1.")]
    Saber(**options).prepare(lm, queries)
    requests = lm.requests
    assert Counter(getattr(request, "pool", type(request).__name__) for request in requests) == work
    assert {layer for request in requests for layer in request.layers} == {6}

    lm.paths(queries)
    requests.clear()
    saber = Saber(**options)
    saber.fit(lm, [Example(query, ("gold",), True, True, True) for query in queries], [])
    saber.predict(lm, queries, True)
    assert requests == []


def test_a_run_large_enough_to_search_reads_the_whole_band_at_once(scripted):
    lm = scripted(script)
    Saber(traces=0).prepare(lm, [QUERY] * 1000)
    assert [request.layers for request in lm.requests] == [(4, 6)]


def test_a_layer_that_does_not_exist_fails_before_any_work(scripted):
    lm = scripted(script)
    with pytest.raises(HarnessError, match="no layer 11"):
        Saber(trace_layer=11).prepare(lm, [QUERY])
    assert lm.requests == []


@pytest.mark.parametrize("options", [{"prior": False, "traces": 0}, {"dropout": 1}, {"top_p": 1.5}])
def test_options_that_cannot_work_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Saber(**options)


def test_a_real_models_traces_differ(tiny_lm, monkeypatch):
    groups, sample = {}, tiny_lm.sample

    def recording(prompts, *rest, **options):
        groups.update(zip((p.text for p in prompts), drawn := sample(prompts, *rest, **options), strict=True))
        return drawn

    monkeypatch.setattr(tiny_lm, "sample", recording)
    Saber(max_tokens=8).prepare(tiny_lm, [QUERY])
    assert [len({trace.text for trace in groups[side.format(QUERY)]}) for side in (PK_TRACE, CK_TRACE)] == [
        3,
        3,
    ]


@pytest.mark.parametrize("states", ["evaluation", "generation"])
def test_empty_traces_still_give_states_on_a_real_model(states, tmp_path, local_backend, uncached):
    every_token = list(range(len(small_tokenizer())))
    lm = uncached(local_backend(save_tiny(tmp_path / "silent", eos_token_id=every_token)))
    saber = Saber(states=states, epochs=1)
    saber.fit(lm, TRAIN[:4], [])
    (p,) = saber.predict(lm, [QUERY], False)
    assert p.answer == "" and 0 < p.confidence < 1
