import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from harness import Method, Prediction, register_method
from harness.reporting import figures
from tests.world import number, rows, write

NAMES = figures.style_names(f"a-long-method-{index}+tuned †" for index in range(20))

# How linear RGB looks with full colour vision, and with each kind of cone missing (Machado et al., 2009).
VISION = [
    np.eye(3),
    [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
]
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def convert_to_lab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = XYZ @ np.clip(vision @ linear, 0, 1) / XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION, ids=["full", "protan", "deutan", "tritan"])
def test_a_figures_methods_have_colours_that_are_10_apart_in_cielab_with_any_colour_deficiency(vision):
    seen = [convert_to_lab(name.colour, vision) for name in NAMES]
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) >= 10


def test_a_method_keeps_its_own_colour_in_all_the_figures_of_a_board(lab, undrawn):
    lab.run("knower,vanilla-rag,tpc", backbone="m")
    lab.run("tpc", backbone="m", set="tau=0.5")
    assert lab.cli("leaderboard")[0] == 0
    drawn = {path.stem: path.read_text() for path in Path("leaderboards/qa.m").glob("*.svg")}
    cost, risk, tau = (
        dict(re.findall(r"text='(.*?)', colour='(.*?)'", drawn[name]))
        for name in ("cost", "risk-coverage", "tau")
    )
    assert len(set(risk.values())) == 3 and len(tau) == 2 and len(cost) == 3
    assert cost.items() <= risk.items() and tau.items() <= risk.items()


def test_marks_that_tie_stay_at_their_values_and_the_legend_fits(monkeypatch):
    points, seen = [(100, 40), (100, 40), (100, 40), (99.5, 41), (0.5, 100), (50, 0)], []

    def measure(canvas, *_, **__):
        (axes,) = canvas.axes
        canvas.draw_without_rendering()
        seen.extend(line for line in axes.lines if line.get_marker() != "None" and len(line.get_xdata()) == 1)
        assert all(line.get_transform() == axes.transData for line in seen)
        assert all(axes.viewLim.contains(*point) for point in points)
        assert all(
            canvas.bbox.contains(*corner) for corner in axes.get_legend().get_window_extent().corners()
        )
        save(canvas, *_, **__)

    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", measure)
    figures.draw_risk_coverage({name: ([], point) for name, point in zip(NAMES, points, strict=True)}, 50)
    assert [tuple(*line.get_xydata()) for line in seen] == points
    assert len({line.get_marker() for line in seen}) == len(points)


def test_a_handful_of_methods_are_drawn_and_those_that_never_answer_are_named(lab, undrawn):
    # Each knows the items under its number, and abstains on the rest. So 49 would cover 50.
    counts = (50, 49, 40, 30, 20, 10, 5)
    for count in counts:

        @register_method(f"upto{count}")
        class Knowing(Method):
            def predict(self, lm, queries, abstain, count=count):
                items = (number(query.question) for query in queries)
                return [Prediction(f"gold{item}" if item < count else None) for item in items]

    write("qa.jsonl", rows(range(50)))
    lab.run(",".join([*(f"upto{count}" for count in counts), "vanilla-rag", "mute"]), backbone="m")
    assert lab.cli("leaderboard")[0] == 0
    drawn = Path("leaderboards/qa.m/risk-coverage.svg").read_text()
    assert re.findall(r"text='(.*?)'.*?\(\[\], \((.*?)\)\)", drawn) == [
        *((f"upto{count}", f"{2.0 * count}, 0.0") for count in (50, 40, 30, 20, 10)),
        ("vanilla-rag", "100.0, 50.0"),
    ]
    page = Path("leaderboards/qa.m/README.md").read_text()
    assert "shows 6 of the 9 methods" in page and "so they have no risk and no mark: mute." in page


def test_a_page_speaks_of_methods_left_out_of_its_figure_only_if_they_could_be_drawn(lab, undrawn):
    lab.run("mute", backbone="alone", mode="answer")
    lab.run("mute,vanilla-rag", backbone="both")
    assert lab.cli("leaderboard")[0] == 0
    for name in ("alone", "both"):
        page = Path(f"leaderboards/qa.{name}/README.md").read_text()
        assert "no risk and no mark: mute." in page and "The figure shows" not in page


def test_figures_are_written_as_pdf_on_request_and_no_other_pdf_is_touched(lab):
    lab.run("closed-book", mode="answer")
    Path("leaderboards").mkdir()
    Path("leaderboards/mine.pdf").write_bytes(b"%PDF-1.4")
    assert lab.cli("leaderboard", "--pdf")[0] == lab.cli("leaderboard", "--pdf", "--check")[0] == 0
    drawn = [path.with_suffix(".pdf").read_bytes() for path in Path("leaderboards").rglob("*.svg")]
    assert drawn and all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in drawn)
    assert lab.cli("leaderboard")[0] == 0
    assert [path.name for path in Path("leaderboards").rglob("*.pdf")] == ["mine.pdf"]
