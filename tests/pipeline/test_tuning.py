"""--tune, --calibration-share and several seeds."""

import json
import math
from pathlib import Path

import pytest

from harness import HarnessError, Method, Prediction, fit, load, register_method, run
from harness.config import DataConfig
from harness.data.load import load_instances
from harness.data.plan import make_plan, plan_to_fit
from harness.pipeline.tuning import Attempt, choose_tau
from harness.plugins.method import METHODS
from tests.world import named, number, rows, stored, write


@pytest.fixture
def fits(world):
    """Registers two methods, and lists the questions of each fit of the one that learns."""
    seen = []

    @register_method("sure")
    class Sure(Method):
        """It follows the context, or says nothing of use, and knows when the context is true."""

        follows: bool = True

        def predict(self, lm, queries, abstain):
            return [
                Prediction(named(q.context) if self.follows else "x", 0.4 if "gold" in q.context else 0.2)
                for q in queries
            ]

    @register_method("rote")
    class Rote(Sure):
        """It is certain of what it learned from, and never wrong there."""

        tunes: bool = False

        @property
        def needs(self):
            return {"training"} if self.tunes else ()

        def fit(self, lm, train, val):
            self.known = {e.query.question: e.answers[0] for e in (*train, *(() if self.tunes else val))}
            seen.append(set(self.known))

        def predict(self, lm, queries, abstain):
            guesses = super().predict(lm, queries, abstain)
            return [
                Prediction(self.known[q.question], 1) if q.question in self.known else guess
                for q, guess in zip(queries, guesses, strict=True)
            ]

    write("qa.jsonl", rows(range(40)))
    return seen


def tuned(row):
    return [each["tuned"] for each in row["fits"]]


@pytest.mark.parametrize(
    ("answers", "tau"),
    [
        ([(0.9, True), (0.8, True), (0.6, False), (0.5, False), (0.4, True)], 0.7),
        ([(0.9, True), (0.7, False), (0.5, True)], 0.8),
        ([(0.9, False), (0.7, True), (0.5, True)], 0.25),
        ([(0.0, True)], 0),
        ([(0.9, True), (0.9, False)], math.inf),
        ([(None, True), (None, True), (None, False)], 0.5),
        ([(None, False)], math.inf),
    ],
)
def test_the_threshold_has_the_best_score(answers, tau):
    refusal = Attempt("", Prediction("I don't know", 0.95), False)
    attempts = [Attempt("", Prediction("a", confidence), right) for confidence, right in answers]
    assert choose_tau([refusal, *attempts]) == pytest.approx(tau)


def test_an_option_and_the_threshold_are_chosen_stored_and_shown(world, fits):
    row = world.run("sure", tune="sure.follows=false:true")["sure"]
    assert tuned(row) == [{"follows": True, "tau": pytest.approx(0.3)}] * 5
    assert row["metrics"]["score"] == 50
    assert row["settings"]["tune"] == {"follows": [False, True], "tau": []}
    shown = world.cli("run", "sure", "qa.jsonl", "--tune", "sure.follows=false:true")[1]
    assert "Tuned sure.follows, by fold of seed 0: true, true" in shown


def test_the_threshold_is_tuned_unless_the_user_or_the_author_sets_it(world, fits):
    sure = METHODS.get("sure")
    register_method("declared")(type("Declared", (sure,), {"tau": 0.1}))
    register_method("learned")(type("Learned", (sure,), {"fit": lambda self, *_: setattr(self, "tau", 0.1)}))
    found = world.run("sure,declared,learned")
    assert [found[name]["metrics"]["cov"] for name in ("sure", "declared", "learned")] == [50, 100, 100]
    assert [name for name, row in found.items() if "tune" in row["settings"]] == ["sure"]
    assert world.run("sure", set="tau=0.5")["sure"]["metrics"]["cov"] == 0


@pytest.mark.parametrize("flags", [{}, {"tune": "tau"}])
def test_a_method_with_no_confidence_has_no_threshold_and_is_asked_nothing_for_one(world, fits, flags):
    write("qa.jsonl", rows(range(2, 300, 3)))  # memory is always wrong, and never refuses
    row = world.run("closed-book", split="holdout", **flags)["closed-book"]
    assert (row["metrics"]["cov"], row["metrics"]["score"], row["fits"]) == (100, -100, [])
    assert "tune" not in row["settings"]
    assert len({number(request.prompt.text) for request in world.requests}) == row["questions"] < 20
    fit("closed-book", "qa.jsonl", "fitted", **flags)
    with load("fitted") as fitted:
        assert fitted.ask("What is item2?", "").answer == "mistake"


def test_a_method_that_does_not_learn_is_asked_once_and_on_at_most_a_thousand_other_questions(world):
    asked = []

    @register_method("counted")
    class Counted(Method):
        def predict(self, lm, queries, abstain):
            asked.extend(query.question for query in queries)
            return [Prediction("x", 0.5)] * len(queries)

    world.run("counted", mode="abstain")
    assert len(asked) == 20
    row = world.run("counted", write("many.jsonl", rows(range(1300))[::2]), mode="abstain", split="holdout")
    assert len(asked) == 20 + row["counted"]["n"] + 1000


def test_with_no_question_to_tune_on_the_threshold_is_a_half_and_the_run_says_so(world, fits):
    status, _, err = world.cli("run", "sure", "qa.jsonl", "--limit", "1")
    assert status == 0 and "too few questions to tune its threshold on, so it is 0.5" in err
    assert "tune" not in stored("sure")[0]["settings"]


def test_fit_saves_nothing_if_never_answering_is_best(world, fits):
    status, _, err = world.cli("fit", "sure", "qa.jsonl", "fitted", "--set", "follows=false")
    assert status == 1 and "sure would withhold every answer" in err and not Path("fitted").exists()


@pytest.mark.parametrize("judges", [False, True])
def test_an_option_that_changes_no_answer_is_chosen_by_its_auroc(world, judges):
    @register_method("ranker")
    class Ranker(Method):
        backwards: bool = True
        judges_responses = judges

        def predict(self, lm, queries, abstain):
            answers = [query.response or named(query.context) for query in queries]
            return [Prediction(answer, float(("gold" in answer) != self.backwards)) for answer in answers]

    log = [row | ({"response": named(row["context"])} if judges else {}) for row in rows(range(20))]
    row = world.run("ranker", write("log.jsonl", log), tune="backwards=true:false")["ranker"]
    assert [each["backwards"] for each in tuned(row)] == [False] * 5
    assert row["metrics"]["auroc"] == 100


@pytest.mark.parametrize(("fine_tunes", "trainings"), [(False, 4), (True, 1)])
def test_a_threshold_is_never_chosen_on_what_was_learned(world, fits, fine_tunes, trainings):
    fit("rote", "qa.jsonl", "fitted", set={"tunes": fine_tunes})
    # On its own questions it is always right, so they would give a threshold of 0.
    assert json.loads(Path("fitted/method.json").read_text())["tau"] == pytest.approx(0.3)
    assert len(fits) == trainings
    data = load_instances(DataConfig(["qa.jsonl"]))
    assert (
        max(map(len, fits)) == 40 - fine_tunes * len(plan_to_fit(data, data.instances, 0).folds[0].val) // 2
    )


def test_a_method_that_fine_tunes_can_keep_more_questions_for_its_threshold(world, fits):
    fit("rote", "qa.jsonl", "fitted", set="tunes=true", tune="tau", calibration_share=0.6)
    assert json.loads(Path("fitted/method.json").read_text())["tau"] == pytest.approx(0.3)
    assert len(fits) == 1 and len(fits[0]) < 20


@pytest.mark.parametrize("method", ["sure", "rote"])
@pytest.mark.parametrize(
    "flags", [{}, {"tune": "follows=true:false"}, {"tune": "follows=true:false", "max_risk": 0.4}]
)
def test_changing_test_labels_changes_nothing_that_was_chosen_for_their_fold(world, fits, method, flags):
    def chosen():
        row = world.run(method, split="cv2", **flags)[method]
        return [(each["tuned"], each.get("guarantee")) for each in row["fits"]]

    before = chosen()
    tested = {instance.id for instance in make_plan(DataConfig(["qa.jsonl"], split="cv2")).folds[0].test}
    write("qa.jsonl", [row | {"answers": ["x"]} if row["id"] in tested else row for row in rows(range(40))])
    after = chosen()
    assert after[0] == before[0]
    assert after[1] != before[1]


def test_a_fitted_method_keeps_the_option_that_was_chosen(world, fits):
    fit("sure", "qa.jsonl", "fitted", tune="follows=false:true", set="follows=false")
    with load("fitted") as fitted:
        assert fitted.ask("Q?", "This passage names gold1", abstain=False).answer == "gold1"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"tune": "tau", "max_risk": 0.1}, "both choose the threshold"),
        ({"tune": "tau", "mode": "answer"}, "is for abstaining"),
        ({"tune": "tau=0.1:0.2"}, "takes no values"),
        ({"tune": "follows"}, "needs values"),
        ({"tune": "follows=true:2"}, 'cannot be "2"'),
        ({"tune": "cad.alpha=1:2"}, '--tune names "cad"'),
        ({"calibration_share": 0.5}, "needs --max-risk"),
        ({"calibration_share": 1, "max_risk": 0.1}, "below 1"),
        ({"seed": "0,x"}, "whole number"),
        ({"seed": [0, -1]}, "from 0 up"),
    ],
)
def test_a_bad_request_fails_before_any_work(world, fits, flags, cause):
    with pytest.raises(HarnessError, match=cause):
        world.run("sure", **flags)
    assert not world.opened


def test_the_calibration_share_is_the_users_and_names_a_result_only_when_changed(world, fits):
    usual, more = (world.run("rote", max_risk=0.3, calibration_share=share)["rote"] for share in (0.3, 0.8))
    assert "calibration_share" not in usual["settings"] and more["settings"]["calibration_share"] == 0.8
    for few, many in zip(usual["fits"], more["fits"], strict=True):
        assert many["guarantee"]["questions"] > few["guarantee"]["questions"]
        assert (
            many["train"] / 2 + many["guarantee"]["questions"]
            == few["train"] / 2 + few["guarantee"]["questions"]
        )


def test_each_seed_of_a_list_gives_what_it_gives_alone(world, fits):
    alone = [
        row for seed in (0, 1) for row in run("closed-book", "qa.jsonl", limit=10, seed=seed, out="alone")
    ]
    assert run("closed-book", "qa.jsonl", limit=10, seed=[0, 1]) == alone
    assert alone[0]["settings"]["data"] != alone[-1]["settings"]["data"]
    assert len(list(Path("results").glob("*/closed-book.*.json"))) == 2
    out = world.cli("run", "closed-book", "qa.jsonl", "--limit", "10", "--seed", "0,1")[1]
    assert "standard deviation of 2 seeds" in out


def test_fit_says_what_to_expect_and_saves_the_coverage(world, fits):
    write("qa.jsonl", rows(range(100))[::2] + rows(range(100, 200))[1::2])
    status, _, err = world.cli("fit", "sure", "qa.jsonl", "fitted", "--max-risk", "0.1")
    report = json.loads(Path("fitted/method.json").read_text())["report"]
    assert status == 0 and report["coverage"] == 0.5
    assert (
        "labels: on every row, for 200 questions" in err
        and "answers shown: 50% (95% interval: 43 to 57)" in err
    )


def test_fit_needs_gold_only_where_it_uses_it(world, fits):
    bare = write(
        "bare.jsonl", [{key: row[key] for key in ("question", "context")} for row in rows(range(10))]
    )
    fit("vanilla-rag", bare, "plain")
    fit("tpc", bare, "ranked", set="calibrated=true")
    assert len(json.loads(Path("ranked/method.json").read_text())["learned"]["seen"][0]) == 20
    for method, flags in (("rote", {}), ("tpc", {"max_risk": 0.1}), ("tpc", {"tune": "tau"})):
        with pytest.raises(HarnessError, match="no column for the answers"):
            fit(method, bare, "fitted", **flags)
