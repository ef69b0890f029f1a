from harness import Method, register_method
from harness.reporting.key import TERMS, describe_method
from harness.reporting.tables import LABELS


def test_every_metric_is_explained():
    assert set(LABELS.values()) <= TERMS.keys()


def test_a_method_is_described_by_its_own_docstring_and_never_by_its_parents(lab):
    @register_method("told")
    class Told(Method):
        """Asks `twice`,
        and votes.

        The rest is for programmers.
        """

        def predict(self, lm, queries, abstain):
            return []

    assert describe_method("told") == "Asks twice, and votes."
    assert "no docstring" in describe_method("mute") and "--plugin" in describe_method("absent")
