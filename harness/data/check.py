"""Writes what the `check` command prints: the size of each sub-task, and what may distort its results."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from tabulate import tabulate

from harness.data.labels import is_reviewed
from harness.data.load import Loaded
from harness.data.splits import cross_fit, hash_question, sample
from harness.data.warnings import ROW_FAULTS, Fault, count_faults, holds_gold, list_warnings
from harness.plugins.task import Instance, split_condition
from harness.scoring.confidences import auroc

_HEADERS = (
    "task",
    "instances",
    "questions",
    "true",
    "not true",
    "unlabelled",
    "median words",
    "most words",
)
_TELLING_AUROC = 0.8
_SHOWN_CHARS = 160

_FEWEST_OF_A_KIND = 20
_MOST_QUESTIONS = 1000
_MOST_CHARS = 10_000


def describe(loaded: Loaded, matcher: str = "strict") -> str:
    """Returns a table of the sub-tasks, the first instance as it was read, and any warnings."""
    sub_tasks = dict.fromkeys(instance.task for instance in loaded.instances)
    sizes = [(task, *_count_sizes(loaded.list_instances(task))) for task in sub_tasks]
    sections = [
        tabulate(sizes, _HEADERS, intfmt=",", disable_numparse=[0]),
        _show_instance(loaded.instances[0]),
    ]
    if loaded.skipped:
        sections.append(f"Invalid rows left out: {loaded.skipped:,}.")
    if loaded.instances[0].response is not None:
        sections.append(_count_labels(loaded.instances))
    elif unanswerable := sum(not instance.answers for instance in loaded.instances):
        sections.append(f"Instances with no answer, where only abstaining is not wrong: {unanswerable:,}.")
    if loaded.demo:
        sections.append("The demo is model-written, and is not a benchmark.")
    if notes := [f"note: {task}: {text}" for task in loaded.tasks for text in _list_notes(loaded, task)]:
        sections.append("\n".join(notes))
    found = [
        f"warning: {task}: {text}"
        for task in loaded.tasks
        for text in _list_all_warnings(loaded, task, matcher)
    ]
    return "\n\n".join([*sections, "\n".join(found) or "No warnings."])


def _count_sizes(instances: Sequence[Instance]) -> tuple[int, ...]:
    labels = [instance.context_true for instance in instances]
    words = [len(instance.context.split()) for instance in instances]
    questions = {hash_question(instance.question) for instance in instances}
    return (
        len(instances),
        len(questions),
        *map(labels.count, (True, False, None)),
        median_low(words),
        max(words),
    )


def _count_labels(rows: Sequence[Instance]) -> str:
    verdicts, labels = [row.correct for row in rows], [row.label for row in rows]
    counts = f"Responses marked right: {verdicts.count(True):,}; wrong: {verdicts.count(False):,}."
    if all(map(is_reviewed, rows)):
        return counts
    return (
        f"{counts} Marks that users volunteered: {labels.count('volunteered'):,}. "
        f"Rows with no label: {labels.count(None):,}.\nTo promise a risk, first draw a sample with `label`."
    )


def _show_instance(instance: Instance) -> str:
    fields = {"question": instance.question, "context": instance.context, "answers": list(instance.answers)}
    if instance.response is not None:
        fields["response"] = instance.response
    lines = (f"  {name:9}{_clip(repr(value))}" for name, value in fields.items())
    return "\n".join([f"The first instance, {instance.id}:", *lines])


def _clip(text: str) -> str:
    return f"{text[:_SHOWN_CHARS]}..." if len(text) > _SHOWN_CHARS else text


def _list_all_warnings(loaded: Loaded, task: str, matcher: str) -> Iterator[str]:
    yield from list_warnings(loaded, task, matcher)
    if task not in loaded.published:
        instances = loaded.list_instances(task)
        yield from count_faults(instances, _list_oddities(instances))


def _list_notes(loaded: Loaded, task: str) -> Iterator[str]:
    """Yields what is worth knowing, though there is nothing to do about it."""
    instances = loaded.list_instances(task)
    if task in loaded.published:
        yield from count_faults(instances, [*ROW_FAULTS, *_list_oddities(instances)], advise=False)
    if (style := measure_style_auroc(instances)) is None:
        return
    if style >= _TELLING_AUROC:
        yield f"style gives the passages away: words alone tell true from misleading (AUROC {style:.0%})"
    elif task not in loaded.published:
        yield f"words alone tell true from misleading with an AUROC of {style:.0%}, where 50% is chance"


def _list_oddities(instances: Sequence[Instance]) -> list[Fault]:
    """Lists the faults that are worth a look, but are too common in real data for a run to warn of."""
    first = {(hash_question(i.question), i.context): i for i in reversed(instances)}
    return [
        Fault(
            "repeated instances",
            "remove them, or they weigh more than once",
            lambda i: first[hash_question(i.question), i.context] is not i,
        ),
        Fault(
            "true passages without the gold",
            "add the passage's wording to the gold, or correct the label",
            lambda i: bool(i.context_true and i.answers) and not holds_gold(i.context, i),
        ),
        Fault(
            "misleading passages with the gold",
            "correct the label if the passage gives the right answer",
            lambda i: i.context_true is False and holds_gold(i.context, i),
        ),
        Fault(
            'gold with "|", which is read as one answer',
            'write aliases as ["Paris", "Lutetia"]',
            lambda i: "|" in "".join(i.answers),
        ),
    ]


def measure_style_auroc(instances: Sequence[Instance]) -> float | None:
    """Measures how well the wording alone tells true passages from misleading ones.

    It returns the AUROC of a bag-of-words classifier that sees only the context, cross-fitted by question,
    or None if there are too few labelled passages.
    """
    # An empty context has no style, and an irrelevant passage is some other question's true one.
    passages = (i for i in instances if i.context and split_condition(i.task)[1] != "irrelevant")
    labelled = sample([i for i in passages if i.context_true is not None], _MOST_QUESTIONS, seed=0)
    true = sum(bool(instance.context_true) for instance in labelled)
    if min(true, len(labelled) - true) < _FEWEST_OF_A_KIND:
        return None

    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    vectorizer = HashingVectorizer(n_features=2**16, binary=True, alternate_sign=False)
    words = vectorizer.transform(instance.context[:_MOST_CHARS] for instance in labelled)
    rows = {instance.id: row for row, instance in enumerate(labelled)}
    scores: list[float] = []
    labels: list[bool] = []
    for fold in cross_fit(labelled, labelled, k=5, seed=0):
        train = fold.train + fold.val
        if len({instance.context_true for instance in train}) < 2:
            return None
        model = LogisticRegression(solver="liblinear", class_weight="balanced", random_state=0)
        model.fit(words[[rows[i.id] for i in train]], [i.context_true for i in train])
        scores += list(model.decision_function(words[[rows[i.id] for i in fold.test]]))
        labels += [bool(instance.context_true) for instance in fold.test]
    return auroc(scores, labels)
