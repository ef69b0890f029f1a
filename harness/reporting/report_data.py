"""Collects what the report's scripts show: each board's methods, its plot and its predictions."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from harness.plugins.method import SUPPORTED
from harness.plugins.task import Instance
from harness.reporting.boards import Board
from harness.reporting.decisions import restore_responses, split_response, was_withheld
from harness.reporting.entries import Entry
from harness.reporting.key import describe_method
from harness.reporting.plots import choose_plotted, locate
from harness.reporting.standings import rank_entries
from harness.scoring.outcomes import Mode
from harness.scoring.records import Record

# For each board's slug, the instances whose text is at hand, by id.
Texts = Mapping[str, Mapping[str, Instance]]


class _Pool:
    """Keeps each distinct JSON value once. Methods and boards share most of their text."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._places: dict[str, int] = {}

    def add(self, value: object) -> int:
        """Returns the value's place in `values`."""
        place = self._places.setdefault(json.dumps(value), len(self.values))
        if place == len(self.values):
            self.values.append(value)
        return place


def collect_data(boards: Sequence[Board], texts: Texts, baseline: str) -> dict[str, Any]:
    """Returns JSON values. Instances and predictions refer to their long parts by a place in `pool`."""
    pool = _Pool()
    described = [_describe_board(board, texts.get(board.slug, {}), baseline, pool) for board in boards]
    return {"boards": described, "pool": pool.values, "supported": SUPPORTED}


def _describe_board(
    board: Board, texts: Mapping[str, Instance], baseline: str, pool: _Pool
) -> dict[str, Any]:
    records = board.anchor.records
    # The oracle has no rank, and comes last.
    ranked = list(dict.fromkeys([*rank_entries(board), *board.entries]))
    looks = {entry: (name.colour, name.shape) for entry, name in choose_plotted(board, baseline).items()}
    # Unfolding names each run by what sets it apart. The ranked runs keep the names of the board's table.
    variants = [e for e in board.unfold().entries if all(e.series is not main.series for main in ranked)]
    return {
        "slug": board.slug,
        "title": board.title,
        "gates": board.anchor.judges_responses,
        "answerable": board.answerable,
        "plot": [_trace_risk(entry, board.task) | {"look": looks.get(entry)} for entry in ranked],
        "instances": [[r.id, r.task, pool.add(_quote_instance(texts.get(r.id)))] for r in records],
        "methods": [
            _list_predictions(e, records, texts, pool) for e in (*ranked, *variants) if e.result.records
        ],
    }


def _trace_risk(entry: Entry, task: str) -> dict[str, Any]:
    """Returns the entry's coverage and risk as it was run, and at every threshold if it has confidences."""
    return {
        "name": entry.name,
        "mayAbstain": "abstain" in entry.results,
        "point": locate(entry, task),
        "curve": [[round(coverage, 2), round(risk, 2)] for coverage, risk in entry.curve],
    }


def _quote_instance(instance: Instance | None) -> dict[str, Any] | None:
    if instance is None:
        return None
    return {
        "question": instance.question,
        "passages": instance.passages,
        "gold": instance.answers,
        "misleading": instance.misleading_answers,
        "response": instance.response,
    }


def _list_predictions(
    entry: Entry, order: Sequence[Record], texts: Mapping[str, Instance], pool: _Pool
) -> dict[str, Any]:
    """Gives the first seed's predictions in each mode, in the order of the board's instances."""
    modes = {}
    for mode, series in entry.series.items():
        records = {record.id: record for record in restore_responses(series[0].records, texts)}
        modes[mode] = {
            "seeds": [result.settings.seed for result in series],
            "predictions": [pool.add(_pack_prediction(records[r.id], mode, pool)) for r in order],
        }
    return {"name": entry.name, "about": describe_method(entry.method), "modes": modes}


def _pack_prediction(record: Record, mode: Mode, pool: _Pool) -> list[object]:
    """`unpack` in report_instances.js reads this list.

    Each method brings its own PK and CK answers, since a run in another number type may have had others.
    """
    graded = record.modes[mode]
    beliefs = graded.details.get("beliefs")
    sides = (beliefs.get(side) if isinstance(beliefs, Mapping) else None for side in ("pk", "ck"))
    return [
        pool.add({"cell": record.cell, "pk": record.pk_answer, "ck": record.ck_answer}),
        pool.add(graded.answer),
        pool.add(split_response(graded)),
        graded.verdict,
        ("right" if graded.right else "wrong") if was_withheld(graded) else None,
        graded.source,
        *(round(n, 3) if isinstance(n, int | float) else None for n in (graded.confidence, *sides)),
    ]
