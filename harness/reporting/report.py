"""Renders one HTML file with every page and a browser of instances. The file needs no network."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import jinja2

from harness.data.load import Loaded
from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.document import Page
from harness.reporting.instances import find_instances
from harness.scoring.records import Graded


def render_html(pages: Sequence[Page], boards: Sequence[Board], loaded: Mapping[bool, Loaded]) -> str:
    """Returns the report's HTML.

    Results hold none of a benchmark's text, so the text comes from `loaded`. Its key says whether the data
    was read as a log of responses.
    """
    browsed = [board for board in boards if board.anchor.records]
    texts: dict[str, dict[str, Any]] = {}
    for board in browsed:
        if own := loaded.get(board.anchor.judges_responses):
            for i in find_instances(board.anchor, own, provenance.name_board(board)).values():
                texts[f"{i.task} {i.id}"] = {"question": i.question, "context": i.context, "gold": i.answers}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template, css, js = (
        resources.files("harness.reporting").joinpath(f"report.{ending}").read_text("utf-8")
        for ending in ("jinja", "css", "js")
    )
    data = {"texts": texts, "boards": list(map(_list_instances, browsed))}
    return environment.from_string(template).render(pages=pages, data=data, css=css, js=js)


def _list_instances(board: Board) -> dict[str, Any]:
    """Returns a board's instances, and each method's predictions in the same order."""
    records, methods = board.anchor.records, []
    for entry in board.entries:
        modes = {}
        for mode, result in entry.results.items():
            graded = {record.id: record.modes[mode] for record in result.records}
            if graded:
                modes[mode] = [_pack_prediction(graded[record.id]) for record in records]
        methods.append({"name": entry.name, "modes": modes})
    instances = [
        {"id": r.id, "task": r.task, "cell": r.cell, "pk": r.pk_answer, "ck": r.ck_answer} for r in records
    ]
    return {"title": provenance.name_board(board), "instances": instances, "methods": methods}


def _pack_prediction(graded: Graded) -> list[object]:
    beliefs = graded.details.get("beliefs")
    sides = (beliefs.get(side) if isinstance(beliefs, Mapping) else None for side in ("pk", "ck"))
    numbers = (round(n, 3) if isinstance(n, int | float) else None for n in (graded.confidence, *sides))
    return [graded.answer, graded.verdict, graded.source, *numbers]
