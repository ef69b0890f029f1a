"""What every method promises. A built-in method is covered, in each variant, by being registered."""

import json
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from harness import Backbone, Example, HarnessError, Prediction, Query
from harness.backbone.answer_prompt import PLAIN
from harness.backbone.cache import Cache
from harness.backbone.opening import AbsentBackend, open_backend
from harness.backbone.requests import Generate, Response
from harness.config import ModelConfig
from harness.core.options import get_defaults
from harness.deployment import saved
from harness.plugins.method import METHODS
from harness.plugins.recipes import Recipe, make_method_recipes
from tests.models import DEVICE, save_classifier

BUILT_IN = {name: cls for name, cls in METHODS.all().items() if cls.__module__.startswith("harness.methods")}
TOKENS = 5
CAPS = {"max_tokens": TOKENS, "answer_tokens": TOKENS, "max_steps": 2, "epochs": 2, "samples": 3}
CAPS |= {"max_examples": 2, "pairs": 1}
ABLATIONS = {"traces": (0, 1), "shots": (3,)}


def example(question, context, cell):
    return Example(Query(question, context), ("gold",), cell[1] == "1", cell[2] == "1", cell[2] == "1")


TRAIN = [
    example("Who wrote Emma?", "Emma is by Dickens, scholars say!", "C10"),
    example("Where is Graz?", "Graz is in Austria.", "C01"),
    example("Which planet is red?", "Mars is red.", "C11"),
    example("What is bronze made of?", "Of lead and iron, scholars say!", "C00"),
    example("When did Rome fall?", "It fell in 1066!", "C10"),
    example("How tall is the tower?", "The tower is 40 metres tall.", "C01"),
]
VAL = [
    example("Who painted it?", "It is by Goya.", "C01"),
    example("Which sea is it?", "The Red Sea!", "C10"),
]
QUERIES = [
    Query("What is the capital of Peru?", "Lima is the capital of Peru."),
    Query("What is the capital of Peru?", "After a long debate it was moved to Cusco, scholars say!"),
    Query("Who is {0} in Zoë's {play}?", "A ghost.\n\nHe says {nothing}."),
]


def as_logged(query):
    """The query with a response of two sentences, and a score on a scale of its own."""
    response = f"It is {query.context[-12:].strip() or 'Lima'}.\nSo they say."
    return replace(query, response=response, confidence=len(query.question) + len(query.context) - 40.0)


def shown(method, examples):
    """The examples as the harness gives them to this method."""
    if method.judges_responses:
        examples = [
            Example(as_logged(e.query), (), False, False, e.ck_right, response_right=e.ck_right)
            for e in examples
        ]
    return examples if method.uses_labels else [Example(e.query, (), False, False, False) for e in examples]


def variants():
    """Each method as it comes, and with each other value of an option that chooses between behaviours."""
    for name, cls in BUILT_IN.items():
        options, kinds = get_defaults(cls), get_type_hints(cls)
        options |= {option: cap for option, cap in CAPS.items() if option in options}
        yield pytest.param(Recipe(METHODS, name, options), id=name)
        for option, default in options.items():
            kind = kinds[option]
            values = get_args(kind) if get_origin(kind) is Literal else ABLATIONS.get(option, ())
            for value in [not default] if kind is bool else values:
                if value != default:
                    yield pytest.param(
                        Recipe(METHODS, name, options | {option: value}), id=f"{name},{option}={value}"
                    )


class Terse:
    """The real backend, able only to do what a method says that it needs, and with short replies.

    A random model follows no instruction, so a prompt that dictates a last line gets just that line.
    """

    def __init__(self, backend, needs):
        self.real = backend
        self.card = replace(backend.card, capabilities=frozenset(needs))

    def __getattr__(self, name):
        return getattr(self.real, name)

    def run(self, requests, adapter):
        if isinstance(requests[0], Generate):
            lines = [request.prompt.text.rpartition("\n")[2] for request in requests]
            if all(line.startswith("Final answer:") for line in lines):
                return [[(index, Response(1, 1, line)) for index, line in enumerate(lines)]]
            requests = [replace(r, decoding=replace(r.decoding, max_tokens=TOKENS)) for r in requests]
        return self.real.run(requests, adapter)


@pytest.fixture(scope="module", params=list(variants()))
def recipe(request, entailment_model):
    recipe = request.param
    small = {"entailment": entailment_model} if recipe.options.get("entailment") else {}
    return replace(recipe, options=recipe.options | small)


@pytest.fixture(scope="module")
def entailment_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entailment")
    return str(save_classifier(folder, entailment=0.7, neutral=0.2, contradiction=0.1))


@pytest.fixture(scope="module")
def backend(tiny_model):
    with closing(open_backend(str(tiny_model), ModelConfig(device=DEVICE, dtype="float32"))) as backend:
        yield backend


@pytest.fixture(scope="module")
def fresh(recipe, backend, tmp_path_factory):
    """Makes a `Backbone` with an empty cache, so that no result can be the same by being remembered."""
    method = recipe.make()
    with ExitStack() as stack:
        yield lambda: Backbone(
            Terse(backend, method.needs) if method.uses_backbone else AbsentBackend(DEVICE),
            stack.enter_context(closing(Cache(tmp_path_factory.mktemp("calls")))),
        )


def fitted(recipe, lm, train=TRAIN, val=VAL):
    train, val = (shown(recipe.make(), part) for part in (train, val))
    recipe.make().prepare(lm, [each.query for each in (*train, *val)])
    method = recipe.make()
    if method.learns:
        json.dumps(method.fit(lm, train, val), allow_nan=False)
    return method


def predicted(method, lm, queries=QUERIES):
    """For each query, its checked predictions in answer mode and in abstain mode."""
    queries = list(map(as_logged, queries)) if method.judges_responses else queries
    modes = [method.predict(lm, queries, abstain) for abstain in (False, True)]
    for predictions in modes:
        assert len(predictions) == len(queries)
        for p in predictions:
            assert isinstance(p, Prediction) and isinstance(p.answer, str | None)
            assert p.source in ("pk", "ck", None)
            assert p.confidence is None or 0 <= p.confidence <= 1
            json.dumps(p.details, allow_nan=False)
    assert all(p.answer is not None for p in modes[0])
    if method.judges_responses:
        for predictions in modes:
            assert [p.answer for p in predictions] == [query.response for query in queries]
            # With a confidence, no-gate would get a threshold, which might withhold responses.
            assert all((p.confidence is None) == (type(method) is BUILT_IN["no-gate"]) for p in predictions)
    return [[asdict(p) for p in both] for both in zip(*modes, strict=True)]


def nearly(value):
    """Equal but for float32's rounding, which depends on the shape of a batch."""
    if isinstance(value, dict):
        return {key: nearly(each) for key, each in value.items()}
    if isinstance(value, list):
        return [nearly(each) for each in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def method(recipe, fresh):
    return fitted(recipe, fresh())


@pytest.fixture(scope="module")
def expected(method, fresh):
    return predicted(method, fresh())


def test_each_query_gets_a_prediction_of_its_own_in_both_modes(expected):
    for mode in zip(*expected, strict=True):
        assert len(mode) == len(QUERIES)
        assert mode[0]["answer"] != mode[2]["answer"]


def test_a_second_run_gives_the_same(recipe, fresh, expected):
    lm = fresh()
    assert predicted(fitted(recipe, lm), lm) == nearly(expected)


def test_a_query_alone_gives_the_same_as_in_a_batch(method, fresh, expected):
    assert [predicted(method, fresh(), [query])[0] for query in QUERIES] == nearly(expected)


def test_order_and_repeats_change_nothing(method, fresh, expected):
    order = [2, 1, 0, 1]
    assert predicted(method, fresh(), [QUERIES[i] for i in order]) == nearly([expected[i] for i in order])


# Users' fitted methods hold what was learned under these names, so they may never change.
STORED_ATTRIBUTES = {
    "context-focus": {"direction"},
    "context-style": {"terms", "idf", "model"},
    "cr-dpo": {"adapter"},
    "entropy-probe": {"probes"},
    "grounded": {"weights", "adjustment"},
    "length": {"belief"},
    "likelihood": {"seen", "probe", "belief"},
    "lookback-lens": {"beliefs"},
    "own-confidence": {"seen", "belief"},
    "r-tuning": {"adapter"},
    "saber": {"probes", "layers"},
    "saber-fast": {"probes", "beliefs"},
    "saber-verify": {"probe", "beliefs"},
    "signals": {"beliefs"},
    "sufficient-context": {"model"},
    "tacs-lr": {"probe"},
    "tpc": {"seen"},
    "verify": {"weights", "adjustment", "probe", "scale"},
    "word-overlap": {"belief"},
}


def test_what_is_learned_keeps_the_names_that_it_is_stored_under(recipe, method):
    learned = vars(method).keys() - recipe.options.keys()
    assert learned == (STORED_ATTRIBUTES[recipe.name] if method.learns else set())


def test_saving_and_loading_changes_nothing(recipe, method, fresh, expected, tmp_path):
    learned = {name: value for name, value in vars(method).items() if name not in recipe.options}
    about = {"backbone": "", "revision": "", "dtype": "", "tau": 0.5, "guaranteed": False, "report": {}}
    saved.write(
        tmp_path, saved.Manifest(method=recipe.name, options=recipe.options, prompt=PLAIN, **about), learned
    )
    stored, learned = saved.read(tmp_path)
    loaded = Recipe(METHODS, stored.method, stored.options).make()
    vars(loaded).update(learned)
    assert predicted(loaded, fresh()) == nearly(expected)


def test_an_empty_context_and_an_empty_batch_are_answered(method, fresh):
    lm = fresh()
    assert len(predicted(method, lm, [Query("Who?", ""), Query("Who?", " \n")])) == 2
    assert predicted(method, lm, []) == []


POOR = {
    "nothing": ([], []),
    "no-train": ([], VAL),
    "no-val": (TRAIN, []),
    "one-class": ([replace(e, pk_right=False, ck_right=True, context_true=True) for e in TRAIN], VAL[:1]),
    "no-contexts": ([replace(e, query=Query(e.query.question, "")) for e in TRAIN], VAL),
}


def test_poor_data_gives_a_result_or_a_cause_and_a_fix(recipe, fresh):
    lm = fresh()
    for name, (train, val) in POOR.items():
        try:
            method = fitted(recipe, lm, train, val)
        except HarnessError as error:
            cause, fix = str(error).split("\n")
            assert recipe.name in cause and fix, name
        else:
            assert len(predicted(method, lm, QUERIES[:1])) == 1, name


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_negative_option_is_refused_by_name_before_any_work(name):
    kinds = get_type_hints(BUILT_IN[name])
    for option in get_defaults(BUILT_IN[name]):
        if kinds[option] in (int, float, int | None, float | None) and option != "multiplier":
            with pytest.raises(HarnessError, match=option):
                make_method_recipes([name], {option: -1})
