"""The sheet that a person fills in: writing it, and reading it back as spreadsheets save it.

Only the columns `key`, `draw` and `correct` are read back, so a spreadsheet may do as it likes with the rest.
"""

import csv
import io
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.own.values import VERDICTS, read_verdict
from harness.data.readers import Row, read_rows
from harness.data.readers.table import simplify_name
from harness.deployment.draw import Draw, hash_text
from harness.errors import HarnessError, UnknownEncoding, some
from harness.plugins.task import Instance
from harness.storage import replacing

log = logging.getLogger(__name__)

# With their widths in a workbook.
_COLUMNS = {"key": 8, "question": 30, "passages": 90, "response": 50, "correct": 10, "id": 12, "draw": 12}
_READ = ("key", "draw", "correct")
_KEY = re.compile(r"row([0-9]{1,9})-([0-9a-f]{16})")
_MOST_UNITS = 32_000  # of UTF-16. A spreadsheet's cell holds 32,767.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
# Where a cell could begin with a formula, if a spreadsheet splits the file at another separator.
_FORMULA = re.compile(r"""(?<=[;\t\n])(?=[ "]{0,20}[-+=@])""")


@dataclass(frozen=True)
class _Entry:
    """A row of a sheet. `text` is a hash, and `correct` is None for a gap."""

    draw: Draw
    number: int
    text: str
    correct: bool | None


def write_sheet(path: Path, draw: Draw, rows: Sequence[Instance], known: Mapping[str, bool]) -> None:
    """Writes a workbook if the name ends in .xlsx, and otherwise CSV. `known` verdicts are filled in."""
    table, cut = [list(_COLUMNS)], []
    for number, row in enumerate(rows, 1):
        passages = "\n\n".join(f"Passage {at}: {passage}" for at, passage in enumerate(row.passages, 1))
        verdict = {True: "yes", False: "no", None: ""}[known.get(text := hash_text(row))]
        cells = f"row{number}-{text}", row.question, passages, row.response or "", verdict, row.id, str(draw)
        table.append([_clip(_CONTROL.sub(" ", cell)) for cell in cells])
        if any(_clip(cell) != cell for cell in cells):
            cut.append(f"row{number}")
    if cut:
        log.warning(
            "a text is too long for a cell, and is cut short, in %s. To read all of it, look up the row's id "
            "in the log",
            some(cut),
        )
    with replacing(path) as file:
        file.write(_render_workbook(table) if path.suffix.lower() == ".xlsx" else _render_csv(table))


def read_sample(path: Path, rows: Sequence[Instance]) -> list[Instance]:
    """Returns the random sample of a log's `rows` that a sheet came from, with only the sheet's labels."""
    entries = _read_entries(path)
    if len(draws := {entry.draw for entry in entries}) > 1:
        raise HarnessError(
            f"{path.name} mixes the rows of {len(draws)} draws, which together are not a random sample.\n"
            f"Run label again with --labels {path.name}: it writes one draw, with these labels filled in."
        )
    (draw,) = draws
    if (sample := draw.find_sample(rows)) is None:
        raise HarnessError(
            f"{path.name} was drawn from another log, or the log's first {draw.logged:,} rows have changed.\n"
            "Give fit the log that label read, with the same --columns and --skip-invalid. "
            f"Or run label again with --labels {path.name}, which keeps the labels that still apply."
        )
    present = {entry.number for entry in entries}
    if missing := [f"row{number}" for number in range(1, draw.listed + 1) if number not in present]:
        raise HarnessError(
            f"{path.name} lacks {some(missing, 20)} of the {draw.listed:,} rows that were drawn.\n"
            f"Every drawn row counts. To get them back, run label again with --labels {path.name}."
        )
    verdicts = _collect_verdicts(entries, path)
    if gaps := sorted({entry.number for entry in entries if entry.text not in verdicts}):
        raise HarnessError(
            f"{path.name} has no label in {some([f'row{number}' for number in gaps], 20)}.\n"
            'Write yes or no in the column "correct" of every row. Where you cannot tell, write no.'
        )
    texts = list(map(hash_text, sample))
    unknown = verdicts.keys() - texts
    if strays := [f"row{entry.number}" for entry in entries if entry.text in unknown]:
        raise HarnessError(f"{path.name}: the key of {some(strays)} was changed.\nPut it back as it was.")
    return [
        replace(row, answers=(), correct=verdicts.get(text), label="reviewed" if text in verdicts else None)
        for row, text in zip(sample, texts, strict=True)
    ]


def read_verdicts(path: Path) -> dict[str, bool]:
    """Returns the labels of any sheet, however incomplete, by the hash of their rows' text."""
    return _collect_verdicts(_read_entries(path), path)


def _collect_verdicts(entries: Sequence[_Entry], path: Path) -> dict[str, bool]:
    verdicts: dict[str, bool] = {}
    for entry in entries:
        if entry.correct is not None and verdicts.setdefault(entry.text, entry.correct) != entry.correct:
            raise HarnessError(f"{path.name} has row{entry.number} twice, as right and as wrong.\nKeep one.")
    return verdicts


def _read_entries(path: Path) -> list[_Entry]:
    try:
        rows = list(read_rows(path, expected=_COLUMNS))
    except UnknownEncoding:  # Keys are ASCII, and a garbled verdict is refused, so any encoding will do.
        rows = list(read_rows(path, expected=_COLUMNS, encoding="latin-1"))
    rows = [replace(row, values={simplify_name(name): v for name, v in row.values.items()}) for row in rows]
    if lacking := [name for name in _READ if not any(name in row.values for row in rows)]:
        raise HarnessError(
            f'{path.name} has no rows with the column "{lacking[0]}".\n'
            "Give --labels the sheet that label wrote, with its columns key, correct and draw."
        )
    # A total or a note below the table has neither. A drawn row that lost both is then reported as missing.
    if not (entries := [_read_entry(row) for row in rows if row.optional_texts("draw") or _match_key(row)]):
        raise HarnessError(f"{path.name} has no row that label drew.\nGive --labels the sheet that it wrote.")
    return entries


def _read_entry(row: Row) -> _Entry:
    key, draw = _match_key(row), Draw.parse(row.text("draw"))
    if not (key and draw):
        raise row.error(f'the column "{"draw" if key else "key"}" is not as label wrote it')
    if (word := read_verdict(row, "correct")) not in VERDICTS:
        raise row.error(
            f'row{key[1]} has "{row.text("correct")[:40]}" in the column "correct", not yes or no'
        )
    return _Entry(draw, int(key[1]), key[2], VERDICTS[word])


def _match_key(row: Row) -> re.Match[str] | None:
    return _KEY.fullmatch("".join(row.optional_texts("key")).lower())


def _clip(text: str) -> str:
    if len(units := text.encode("utf-16-le")) <= 2 * _MOST_UNITS:
        return text
    return units[: 2 * _MOST_UNITS].decode("utf-16-le", "ignore") + " [cut short]"


def _render_csv(table: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_keep_as_text, cells) for cells in table)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the byte-order mark.


def _keep_as_text(cell: str) -> str:
    """Puts an apostrophe before what a spreadsheet could take for a formula, a number or a date."""
    is_plain = not cell or (cell[0].isalpha() and not re.fullmatch(r"\w{3,10}\.?[ /-]+\d[\d ,/:-]*", cell))
    return _FORMULA.sub("'", cell if is_plain or _KEY.fullmatch(cell) else f"'{cell}")


def _render_workbook(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    book, wrapped = Workbook(), Alignment(vertical="top", wrap_text=True)
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    for cells in table:
        sheet.append(list(cells))
    for column, width in zip(sheet.columns, _COLUMNS.values(), strict=True):
        sheet.column_dimensions[column[0].coordinate[0]].width = width
        for cell in column:
            cell.data_type, cell.alignment = "s", wrapped  # Text that starts with "=" is no formula.
    book.save(content := io.BytesIO())
    return content.getvalue()
