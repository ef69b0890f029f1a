"""Renders one HTML file with every page and a browser of instances. The file needs no network."""

from base64 import b64encode
from collections.abc import Sequence
from importlib import resources

import jinja2

from harness.reporting.boards import Board
from harness.reporting.document import Page
from harness.reporting.key import TERMS, tabulate_methods, tabulate_terms
from harness.reporting.leaderboard import sort_boards
from harness.reporting.report_data import Texts, collect_data

# The scripts are joined in this order, and the last one starts the page.
_SCRIPTS = ("report_elements.js", "report_tables.js", "report_plot.js", "report_instances.js", "report.js")


def render_html(pages: Sequence[Page], boards: Sequence[Board], texts: Texts, baseline: str) -> str:
    """Returns the report's HTML. Results hold none of a benchmark's text, so that comes from `texts`."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_read("report.jinja")).render(
        pages=[pages[0], _build_key(boards), *pages[1:]],
        terms=TERMS,
        data=collect_data(sort_boards(boards), texts, baseline),
        css=_read("report.css"),
        js="\n".join(map(_read, _SCRIPTS)),
    )


def _build_key(boards: Sequence[Board]) -> Page:
    methods = (entry.method for board in boards for entry in board.entries)
    return Page("key", "Key", ["Metrics are in per cent.", tabulate_terms(TERMS), tabulate_methods(methods)])


def _read(name: str) -> str:
    return resources.files("harness.reporting").joinpath(name).read_text("utf-8")
