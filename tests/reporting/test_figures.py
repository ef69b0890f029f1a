import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from harness.reporting import figures

NAMES = list(figures.colour_names(f"a-long-method-{index}+tuned †" for index in range(33)).values())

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
def test_32_methods_have_colours_that_are_10_apart_in_cielab_with_any_colour_deficiency(vision):
    seen = [convert_to_lab(name.colour, vision) for name in NAMES[:32]]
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
    assert len(set(risk.values())) == 4 and len(tau) == 2 and len(cost) >= 3
    assert (
        cost.items() <= risk.items() and tau.items() <= risk.items() and risk["tpc"] in drawn["ablations-tpc"]
    )


@pytest.mark.parametrize(
    "draw", [figures.draw_score_against_cost, lambda at: figures.draw_risk_coverage({}, at, 50)]
)
def test_marks_and_labels_cover_nothing_and_keep_their_colour_where_methods_tie(monkeypatch, draw):
    drawn, save = [], Figure.savefig

    def measure_and_save(canvas, *arguments, **keywords):
        (axes,) = canvas.axes
        canvas.draw_without_rendering()
        marks = [line for line in axes.lines if line.get_marker() == "o"]
        assert len(marks) == len(NAMES)
        assert {(text.get_text(), text.get_color()) for text in axes.texts} == set(NAMES)
        drawn.extend(artist.get_window_extent().frozen() for artist in (*marks, *axes.texts))
        assert all(canvas.bbox.contains(*corner) for box in drawn for corner in box.corners())
        save(canvas, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", measure_and_save)
    draw({name: (100 if index % 8 else 20, index % 7 * 15) for index, name in enumerate(NAMES)})
    assert drawn and not any(one.overlaps(other) for one, other in combinations(drawn, 2))


def test_figures_are_written_as_pdf_on_request_and_no_other_pdf_is_touched(lab):
    lab.run("closed-book", mode="answer")
    Path("leaderboards").mkdir()
    Path("leaderboards/mine.pdf").write_bytes(b"%PDF-1.4")
    assert lab.cli("leaderboard", "--pdf")[0] == lab.cli("leaderboard", "--pdf", "--check")[0] == 0
    drawn = [path.with_suffix(".pdf").read_bytes() for path in Path("leaderboards").rglob("*.svg")]
    assert drawn and all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in drawn)
    assert lab.cli("leaderboard")[0] == 0
    assert [path.name for path in Path("leaderboards").rglob("*.pdf")] == ["mine.pdf"]
