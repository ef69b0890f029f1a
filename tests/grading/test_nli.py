import pytest

from harness import Backbone, HarnessError, match_many
from tests.models import save_classifier
from tests.world import stored

QUESTION = "Where is Delft?"


@pytest.fixture
def asked(monkeypatch):
    """The pairs put to a model that is 0.7 sure of any claim that ends in "Netherlands", and of no other."""
    pairs = set()

    def classify(self, model, batch, stage):
        pairs.update(batch)
        chances = [0.7 if claim.endswith("Netherlands") else 0.1 for _, claim in batch]
        return [{"not_entailment": 1 - chance, "ENTAILMENT": chance} for chance in chances]

    monkeypatch.setattr(Backbone, "classify", classify)
    return pairs


@pytest.mark.parametrize(("threshold", "right"), [(0.7, True), (0.71, False)])
def test_an_answer_is_right_if_it_entails_some_alias_surely_enough(asked, threshold, right):
    cases = [("Holland", ["Benelux", "Netherlands"], QUESTION), ("Holland", ["Peru"], QUESTION)]
    assert match_many(cases, "nli", set={"threshold": threshold}) == [right, False]
    assert asked == {
        ("Question: Where is Delft? Answer: Holland", f"Question: Where is Delft? Answer: {alias}")
        for alias in ("Benelux", "Netherlands", "Peru")
    }


def test_refusals_empty_answers_and_what_strict_accepts_cost_nothing(asked):
    answers = ["I don't know.", "No relevant documents found.", " ", None, "In the Netherlands."]
    verdicts = match_many([(answer, "Netherlands", QUESTION) for answer in answers], "nli")
    assert (verdicts, asked) == ([False, False, False, False, True], set())


def test_a_real_classifiers_label_is_found_by_name_and_its_work_is_counted(world, tmp_path):
    model = save_classifier(tmp_path / "nli", contradiction=0.02, Entailment=0.97, neutral=0.01)
    row = world.run("closed-book", matcher="nli", set=f"matcher.model={model}")["closed-book"]
    # It accepts all, but for the refusals: 3 of the 10 questions, where the model may abstain.
    assert (row["cells"]["C11"], row["metrics"]["cov"], row["metrics"]["score"]) == (20, 70, 70)
    assert stored("closed-book")[0]["facts"]["matcher_cost"]["tokens_read"] > 0


def test_a_model_with_no_such_label_is_refused(tmp_path):
    model = save_classifier(tmp_path, LABEL_0=0.5, LABEL_1=0.5)
    with pytest.raises(HarnessError, match='no label "entailment", only LABEL_0, LABEL_1'):
        match_many([("Holland", "Netherlands", QUESTION)], "nli", set={"model": model})


@pytest.mark.parametrize("threshold", [0, 1.5])
def test_a_threshold_that_is_no_probability_is_refused(threshold):
    with pytest.raises(HarnessError, match=r"matcher\.threshold cannot be"):
        match_many([], "nli", set={"threshold": threshold})
