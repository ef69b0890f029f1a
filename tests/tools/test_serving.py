from tests.world import rows, write
from tools.benchmarks import serving


def test_each_question_is_sent_once_by_one_caller_or_by_sixteen(bare_world, capsys):
    serving.throughput(write("many.jsonl", rows(range(61))), "word-overlap", seconds=120)
    table = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[2:]]
    # Twenty questions are fitted on.
    assert table == [["word-overlap", "1", "21"], ["word-overlap", "16", "20"]]
