"""Describes a page as plain data, and renders it as Markdown. Text on a page is never taken for markup."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

Mark = Literal["best", "strong"]
PDF_CREATOR = "python -m harness leaderboard"

# An underscore inside a word is no emphasis, and brackets are no link unless something follows them.
_MARKUP = re.compile(r"[\\`*|<>&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_MARKUP_IN_LINK = re.compile(rf"[\[\]]|{_MARKUP.pattern}")
_LIST_ITEM = re.compile(r"^( *\d*)([.)+-])(?= |$)")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Drawing:
    """Holds a figure as SVG. Its PDF is made only if it is wanted."""

    svg: str
    render_pdf: Callable[[], bytes]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    drawing: Drawing


@dataclass(frozen=True)
class Link:
    """Links to the page whose path is `target`."""

    text: str
    target: str


@dataclass(frozen=True)
class Value:
    """Holds a figure in a table. Its `aside`, such as an interval, stands after it in smaller type."""

    text: str
    aside: str = ""
    mark: Mark | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".rstrip()


Content = str | Value | Sequence[Link]


@dataclass(frozen=True)
class Table:
    """The first `texts` columns are aligned left, and the rest right."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Content]]
    texts: int = 1


@dataclass(frozen=True)
class Folded:
    """Hides its blocks until the reader opens the summary."""

    summary: str
    blocks: Sequence["Block"]


Block = str | Heading | Bullets | Code | Figure | Table | Folded


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    blocks: Sequence[Block]

    @property
    def subject(self) -> str:
        """This is the title less the board's name, for a page whose title is "BOARD: SUBJECT"."""
        return self.title.rpartition(": ")[2]

    def list_figures(self) -> Iterator[tuple[str, Figure]]:
        """Yields each figure with its path, which is beside the page."""
        for block in _unfold(self.blocks):
            if isinstance(block, Figure):
                yield str(PurePosixPath(self.path).with_name(f"{block.name}.svg")), block


def fold_sections(blocks: Iterable[Block]) -> list[Block]:
    """Folds each section, from one heading of level 2 to the next, under its heading."""
    found: list[Block] = []
    section = found
    for block in blocks:
        if isinstance(block, Heading) and block.level == 2:
            found.append(Folded(block.text, section := []))
        else:
            section.append(block)
    return found


def render_markdown(page: Page) -> str:
    """Renders the page as GitHub's Markdown. Links work only on a page at the top of its folder."""
    return "\n\n".join(map(_render_block, [Heading(page.title, 1), *page.blocks])) + "\n"


def make_printable(text: str) -> str:
    """Returns the text on one line, with a space for each character that a terminal or XML cannot show."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_number(value: float | None, form: str = "z.1f") -> str:
    return "-" if value is None else format(value, form)


def format_interval(low: float, high: float, digits: int = 0) -> str:
    """Returns "[low, high]", or an empty string if the interval has no width."""
    return f"[{low:z.{digits}f}, {high:z.{digits}f}]" if low < high else ""


def _unfold(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _unfold(block.blocks) if isinstance(block, Folded) else [block]


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escape(text)}"
        case Bullets(items):
            return "\n".join(f"- {_render_paragraph(item)}" for item in items)
        case Code(lines):
            fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`+", line))])
            return "\n".join([f"{fence}sh", *map(make_printable, lines), fence])
        case Figure(name, caption):
            return f"![{name}]({name}.svg)\n\n{_render_paragraph(caption)}"
        case Table(headers, rows, texts):
            return _render_table([list(map(_render_content, row)) for row in (headers, *rows)], texts)
        case Folded(summary, blocks):
            opening = f"<details><summary>{html.escape(make_printable(summary), quote=False)}</summary>"
            return "\n\n".join([opening, *map(_render_block, blocks), "</details>"])
        case _:
            return _render_paragraph(block)


def _render_table(rows: list[list[str]], texts: int) -> str:
    # Not tabulate, whose padding depends on whether wcwidth is installed: the bytes must not.
    columns = []
    for index, (header, *body) in enumerate(zip(*rows, strict=True)):
        width = max(3, len(header), *map(len, body))
        pad = str.ljust if index < texts else str.rjust
        columns.append([pad(header, width), pad(":", width, "-"), *(pad(text, width) for text in body)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _render_content(content: Content) -> str:
    if isinstance(content, str):
        return _escape(content)
    if isinstance(content, Value):
        form = {"best": "<ins>**{}**</ins>", "strong": "**{}**", None: "{}"}[content.mark]
        return f"{form.format(_escape(content.text))} {_escape(content.aside)}".rstrip()
    return ", ".join(f"[{_escape(link.text, _MARKUP_IN_LINK)}]({link.target})" for link in content)


def _render_paragraph(text: str) -> str:
    return _LIST_ITEM.sub(r"\1\\\2", _escape(text))


def _escape(text: str, markup: re.Pattern[str] = _MARKUP) -> str:
    return markup.sub(r"\\\g<0>", make_printable(text))
