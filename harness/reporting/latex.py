"""Exports a comparison as a LaTeX table for a paper. Any name compiles, and none is run as code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from harness.plugins.task import split_condition
from harness.reporting import provenance
from harness.reporting.comparison import Comparison, Standing
from harness.reporting.conditions import ConditionComparison
from harness.reporting.document import format_interval, make_printable
from harness.reporting.runs import group_by
from harness.reporting.tables import LABELS
from harness.scoring.metrics import LOWER_IS_BETTER

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\`{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"\dag{}", "…": r"\dots{}"}
    # At the start of a row, these would be read as an argument of the row before.
    | {"[": "{[}", "*": "{*}"}
)
# pdfLaTeX stops at a character that its default fonts lack, which is any but these.
_UNKNOWN_TO_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĞğİıŁłŃńŐőŒœŘřŚśŞşŠšŰűŹ-ž]+")
_LONGEST_HEADER = 24


class _Column(NamedTuple):
    """Holds a column's three headers from the top down, and its cell for each method that has one."""

    headers: Sequence[str]
    cells: dict[str, str]


def render_latex(comparison: Comparison, intervals: bool = False) -> str:
    """Returns a `tabular` for the booktabs package, below comments that say what a caption should."""
    standings = _keep_filled_columns(comparison)
    boards = {standing.board.slug: standing.board for standing in standings}
    titles = _shorten_names({slug: board.backbone for slug, board in boards.items()})
    tasks = _name_tasks(standings, pooled=not comparison.tasks)
    columns: list[_Column] = []
    for own in group_by(
        sorted(standings, key=lambda s: list(boards).index(s.board.slug)), lambda s: s.board.slug
    ):
        title = _escape(titles[own[0].board.slug])
        if isinstance(comparison, ConditionComparison):
            columns += _make_paired_columns(comparison, own, title, tasks, intervals)
        else:
            columns += _make_columns(own, title, tasks, intervals)
    comments = [
        rf"Needs \usepackage{{booktabs}}. {comparison.subject}",
        f"In per cent{', with 95% intervals' * intervals}.",
        "The best of a column is bold; controls, in brackets, do not compete.",
        "A * marks a difference significant at 5% after Holm's correction within its task and metric.",
        *(f"{titles[slug]}. {' '.join(provenance.describe_setting(b))}" for slug, b in boards.items()),
        *comparison.list_notes(),
    ]
    body = [
        _format_row(_escape(name), *(column.cells.get(own[0].entry.full_label, "--") for column in columns))
        for name, own in comparison.group_by_method(standings)
    ]
    return "\n".join(
        [
            *(f"% {make_printable(comment)}" for comment in comments),
            rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
            r"\toprule",
            *_format_headers(
                [column.headers for column in columns], isinstance(comparison, ConditionComparison)
            ),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _keep_filled_columns(comparison: Comparison) -> list[Standing]:
    """A column that has only controls, or only a baseline that was not asked for, compares nothing."""

    def is_wanted(standing: Standing) -> bool:
        entry = standing.entry
        return bool(entry.aliases & {*comparison.methods}) if comparison.methods else not entry.control

    standings = comparison.list_standings()
    columns = group_by(standings, lambda s: (s.board.slug, s.task, s.metric))
    return [s for column in columns if any(map(is_wanted, column)) for s in column] or standings


def _name_tasks(standings: Sequence[Standing], pooled: bool) -> dict[tuple[str, str], str]:
    """Gives a header to each board's tasks. The conditions of a single file go without the file's name."""
    names = {(s.board.slug, s.task): s.board.data_tag if pooled else s.task for s in standings}
    if len({split_condition(name)[0] for name in names.values()}) == 1:
        names = {key: split_condition(name)[1] or name for key, name in names.items()}
    short = _shorten_names({name: name for name in names.values()})
    return {key: _escape(short[name]) for key, name in names.items()}


def _shorten_names(names: Mapping[str, str]) -> dict[str, str]:
    """Cuts the middle out of each long name, and numbers the names that are then equal."""
    half = _LONGEST_HEADER // 2
    short = {
        key: f"{n[:half]}…{n[1 - half :]}" if len(n) > _LONGEST_HEADER else n for key, n in names.items()
    }
    return {
        key: f"{short[key]} ({number})" if len(alike) > 1 else short[key]
        for alike in group_by(short, short.__getitem__)
        for number, key in enumerate(alike, 1)
    }


def _make_columns(
    standings: Sequence[Standing], title: str, tasks: Mapping[tuple[str, str], str], intervals: bool
) -> Iterator[_Column]:
    """Yields one board's column for each task and metric."""
    for column in group_by(standings, lambda s: (s.task, s.metric)):
        first = column[0]
        headers = title, tasks[first.board.slug, first.task], _escape(LABELS[first.metric])
        yield _Column(headers, _format_figures(column, intervals, starred=True))


def _make_paired_columns(
    comparison: ConditionComparison,
    standings: Sequence[Standing],
    title: str,
    tasks: Mapping[tuple[str, str], str],
    intervals: bool,
) -> Iterator[_Column]:
    """Yields one board's columns. Under each metric, two conditions are followed by their difference."""
    for pair in group_by(standings, lambda s: (comparison.name_reference(s.task), s.metric)):
        above = title, _escape(LABELS[pair[0].metric])
        for column in group_by(sorted(pair, key=lambda s: s.task not in comparison.others), lambda s: s.task):
            name = tasks[column[0].board.slug, column[0].task]
            yield _Column([*above, name], _format_figures(column, intervals, starred=False))
        if gaps := _format_differences(pair, intervals):
            yield _Column([*above, r"$\Delta$"], gaps)


def _format_figures(column: Sequence[Standing], intervals: bool, starred: bool) -> dict[str, str]:
    ranked = [round(s.mean.value, 1) for s in column if not s.entry.control]
    best = (min if column[0].metric in LOWER_IS_BETTER else max)(ranked) if len(set(ranked)) > 1 else None
    cells = {}
    for s in column:
        value, _, deviation = str(s.mean).partition(" ± ")
        text = rf"\mathbf{{{value}}}" if round(s.mean.value, 1) == best and not s.entry.control else value
        text += "^{*}" if starred and s.gap and s.gap.significant else ""
        text += rf" \pm {deviation}" if deviation else ""
        cells[s.entry.full_label] = _format_cell(
            text, s.entry.get_interval(s.task, s.metric) if intervals else None
        )
    return cells


def _format_differences(standings: Sequence[Standing], intervals: bool) -> dict[str, str]:
    return {
        s.entry.full_label: _format_cell(
            f"{s.gap.value:+z.1f}{'^{*}' * s.gap.significant}",
            (s.gap.paired.low, s.gap.paired.high) if intervals and s.gap.paired else None,
        )
        for s in standings
        if s.gap
    }


def _format_cell(formula: str, interval: tuple[float, float] | None) -> str:
    ends = format_interval(*interval, 1) if interval else ""
    return rf"${formula}$ {{\scriptsize ${ends}$}}" if ends else f"${formula}$"


def _format_headers(headers: Sequence[Sequence[str]], metric_above: bool) -> Iterator[str]:
    """Yields the rows of headers, with equal neighbours joined. A lone backbone or task needs no row."""
    for level, needed in enumerate((False, metric_above)):
        if needed or len({each[level] for each in headers}) > 1:
            spans, rules, end = [], [], 1
            for names, own in groupby(each[: level + 1] for each in headers):
                start, end = end + 1, end + len(list(own))
                spans.append(rf"\multicolumn{{{end - start + 1}}}{{c}}{{{names[-1]}}}")
                rules.append(rf"\cmidrule(lr){{{start}-{end}}}")
            yield from (_format_row("", *spans), " ".join(rules))
    yield _format_row("Method", *(each[-1] for each in headers))


def _format_row(*texts: str) -> str:
    return " & ".join(texts) + r" \\"


def _escape(text: str) -> str:
    def spell_for_each_engine(found: re.Match[str]) -> str:
        numbers = " ".join(f"U+{ord(character):04X}" for character in found[0])
        return rf"\ifdefined\Umathcode{{}}{found[0]}\else{{}}{numbers}\fi{{}}"

    escaped = re.sub("-(?=-)", "-{}", make_printable(text).translate(_ESCAPES))
    return _UNKNOWN_TO_PDFLATEX.sub(spell_for_each_engine, escaped)
