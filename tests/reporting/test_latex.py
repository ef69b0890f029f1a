import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.results import read
from harness.results import write as store
from tests.world import rows, write

HOSTILE = ["[1pt]", "*a_b", "\\input{x}%#$&^^M~", "中文 é ą😀", "a--b!`<|>\n\\bye"]


def latex(lab, *flags):
    status, out, err = lab.cli("compare", "--format", "latex", *flags)
    assert status == 0, err
    return out


def test_intervals_are_optional_and_a_column_without_the_methods_asked_for_is_left_out(lab):
    lab.run("knower,vanilla-rag", backbone="a")
    lab.run("vanilla-rag", backbone="b")
    assert r"& \multicolumn{1}{c}{a} & \multicolumn{1}{c}{b} \\" in latex(lab, "--metric", "acc")
    assert "\nMethod & Acc & AUROC \\\\\n" in latex(lab, "--metric", "acc,auroc", "--method", "knower")
    assert "scriptsize" not in latex(lab)
    cell = re.search(
        r"knower & \$\\mathbf\{70.0\}\$ \{\\scriptsize \$\[(\S+), (\S+)\]\$\}", latex(lab, "--intervals")
    )
    assert 50 < float(cell[1]) < 70 < float(cell[2]) < 90
    assert lab.cli("compare", "--intervals")[0] == 1


@pytest.fixture
def hostile(lab):
    """Tables in which backbones, a task, conditions and a method's options have hostile names."""
    task = write(
        "$_{%.jsonl", [row | {"id": row["id"] + c, "condition": c} for c in HOSTILE for row in rows([0])]
    )
    lab.run("vanilla-rag", task, backbone=HOSTILE[2:4], mode="answer")
    path = next(Path("results").glob("*/vanilla-rag*.json"))

    for name in HOSTILE:
        store(read(path.parent)[-1].model_copy(update={"method": name}), Path("results/more"))
    between = ("--between", ",".join(HOSTILE[::2][1:]), "--intervals")
    return [latex(lab, "--metric", "acc", *flags) for flags in (("--task", "$_{%"), between)]


def test_names_stay_text(hostile):
    starts = {line.split(" & ")[0] for line in hostile[0].splitlines()}
    assert {
        "{[}1pt]",
        r"{*}a\_b",
        r"\textbackslash{}input\{x\}\%\#\$\&\textasciicircum{}\textasciicircum{}M\textasciitilde{}",
        r"a-{}-b!\`{}\textless{}\textbar{}\textgreater{} \textbackslash{}bye",
    } <= starts
    assert "U+4E2D U+6587" in hostile[0]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
def test_the_tables_compile(hostile):
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text("\n".join([opening, *hostile, r"\end{document}"]), "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
