"""The first tutorial's commands run, and the first of them is that of `make run`."""

from tests.test_manual import FENCED, commands, text
from tests.world import ROOT


def test_the_tutorial_starts_with_make_run_and_its_commands_work(world):
    first, *rest = commands("".join(source for _, source in FENCED.findall(text("walkthrough.md"))))
    assert [first[:-2]] == commands((ROOT / "Makefile").read_text("utf-8"))
    first[first.index("--limit") + 1] = "10"
    outcomes = [world.cli(*command) for command in ([*first, "--set", "saber.epochs=1"], *rest)]
    assert [status for status, *_ in outcomes] == [0, 0, 0], outcomes
    _, out, err = outcomes[0]
    assert "the highest Score" in out
    assert all(" --" in line for line in err.splitlines() if line.startswith("warning:"))
