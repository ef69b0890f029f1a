"""The tasks whose responses people labelled."""

from harness import load_task
from harness.data.splits import hash_question
from harness.tasks import ragtruth


def test_ragtruth_is_whole_and_no_question_is_in_both_halves(real_data):
    held_out, train = (
        load_task(name, data=real_data, responses=True) for name in ("ragtruth", "ragtruth-train")
    )
    assert len(held_out) + len(train) == 2617
    questions = [{hash_question(instance.question) for instance in half} for half in (held_out, train)]
    assert questions[0].isdisjoint(questions[1])
    assert len(questions[0] | questions[1]) == 139 + 150 + 150


def test_a_ragtruth_response_is_wrong_where_a_span_is_marked(real_data):
    marked = {i.id: (i, spans) for i, spans in ragtruth.load_with_spans("qa", real_data, train=False)}
    wrong, ((start, end),) = marked["ragtruth-14360-mistral-7B-instruct"]
    assert wrong.correct is False and wrong.response[start:end].startswith("4. Click on the Application tab.")
    assert [passage[:8] for passage in wrong.passages] == ["How To: ", "Method 1", "To set M"]
    assert marked["ragtruth-14360-gpt-4-0613"][0].correct is True


def test_memerag_has_250_answers_in_each_language(real_data):
    instances = {instance.id: instance for instance in load_task("memerag", data=real_data, responses=True)}
    assert len(instances) == 5 * 250
    german = instances["memerag-de-7484600#0"]
    assert german.correct is True and german.response.endswith("ist die Ellicott City Station.")
    assert sum(not instance.correct for instance in instances.values() if instance.task == "memerag-en") == 88
