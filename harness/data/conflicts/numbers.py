"""Proposes other values for an answer that is a date or an amount. Its format and its unit stay."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from random import Random

from harness.data.conflicts.mentions import Rewrite, apply_rewrite

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})"
_DAY_AND_MONTH = re.compile(rf"\b\d\d?(?:st|nd|rd|th)?\s{_MONTH}\b|\b{_MONTH}\s\d\d?(?:st|nd|rd|th)?\b")
_YEAR = re.compile(r"(?<![\d.,$£€])\b(1\d{3}|20\d\d)(?=s?\b)(?![.,]\d)", re.ASCII)
_AMOUNT = re.compile(r"(?<![\w.,:])(\d{1,15}(?:[.,]\d{1,6}){0,5})(?![.,]?\d)([^\W\d]*)", re.ASCII)
# An amount stays between the same two of these, so that an hour stays an hour and a percentage a percentage.
_BOUNDS = (1, 12, 23, 59, 100)
_SHIFTS = (*range(-8, -1), *range(2, 9))
_FACTORS = (0.5, 0.6, 0.7, 0.8, 1.2, 1.3, 1.4, 1.5, 2)


def list_years(text: str) -> list[int]:
    return [int(year) for year in _YEAR.findall(text)]


def propose_numbers(
    answer: str, question: str, passage: str, last_year: int, rng: Random
) -> Iterator[Rewrite]:
    """Yields rewrites for an answer that has a year, a month or a number, the most plausible first.

    A number that the question has is left as it is. No year moves past both `last_year` and the passage's.
    """
    if years := [year for year in list_years(answer) if year not in list_years(question)]:
        yield from _move_years(answer, years, passage, last_year, rng)
    elif re.search(rf"\b{_MONTH}\b", answer):
        if _DAY_AND_MONTH.search(answer) or re.fullmatch(rf"{_MONTH}(,? \d{{4}})?", answer):
            yield from ({answer: _move_day(answer, rng)} for _ in _MONTHS)
    else:
        dates = {date: date for date in _DAY_AND_MONTH.findall(passage)}
        for factor in rng.sample(_FACTORS, len(_FACTORS)):
            if rewrite := _scale_amounts(answer, question, factor):
                yield dates | rewrite


def _move_years(
    answer: str, years: list[int], passage: str, last_year: int, rng: Random
) -> Iterator[Rewrite]:
    """Moves the years alike wherever they stand, at first so that the passage's events keep their order."""
    others, step = set(list_years(passage)) - set(years), 10 if re.search(r"\d0s\b", answer) else 1

    def count_passed(shift: int) -> int:
        return sum((year - other) * (year + shift - other) <= 0 for year in years for other in others)

    shifts = [step * shift for shift in rng.sample(_SHIFTS, len(_SHIFTS))]
    for shift in sorted(shifts, key=count_passed):
        if max(years) + shift <= max(last_year, *others, *years):
            rewrite = {f"{year}{s}": f"{year + shift}{s}" for year in years for s in ["s" * (step > 1)]}
            for year in years:  # A season is written 2014-15.
                for span, dash, end in re.findall(rf"({year}([-\u2013/])(\d\d))\b(?![-/]\d)", passage):
                    rewrite[span] = f"{year + shift}{dash}{(int(end) + shift) % 100:02}"
            yield rewrite | {answer: _move_day(apply_rewrite(rewrite, answer), rng)}


def _move_day(date: str, rng: Random) -> str:
    """Gives a date another month and day. A range of days keeps them, and so stays in order."""
    # "9. November" is German, whose other months are not the English ones.
    if len(months := re.findall(rf"(?<!\d\. )\b{_MONTH}\b", date)) != 1:
        return date
    if len(days := re.findall(r"\b\d\d?(st|nd|rd|th)?\b", date)) == 1:
        figure, _, ordinal, _ = _list_spellings(rng.randint(1, 28))
        date = re.sub(r"\b\d\d?(st|nd|rd|th)?\b", ordinal if days[0] else figure, date)
    return date.replace(months[0], rng.choice([month for month in _MONTHS if month != months[0]]))


def _scale_amounts(answer: str, question: str, factor: float) -> dict[str, str]:
    """Scales each amount in the answer. A whole number up to 100 is replaced in figures and in words."""
    rewrite: dict[str, str] = {}
    spelled = _index_spellings()
    words = re.findall(r"[a-z]+(?:-[a-z]+)?", answer.lower()[:1] + answer[1:])
    amounts = [*_AMOUNT.findall(answer), *((str(spelled[word]), "") for word in words if word in spelled)]
    asked = {figure for figure, _ in _AMOUNT.findall(question)}
    for old, unit in amounts:
        if old in asked or not (new := _scale(old, factor)):
            continue
        rewrite |= {old: new, old + unit: new + unit}
        if old in spelled:
            forms = list(zip(_list_spellings(int(old)), _list_spellings(int(new)), strict=True))
            ordinal = any(form in answer.lower() for form, _ in forms[2:])
            rewrite |= forms[2:] if ordinal else forms[:2]
    return rewrite


def _scale(figure: str, factor: float) -> str | None:
    """Scales a number, and keeps its separators and its roundness. 0 and 1 stay, as no plural would fit."""
    digits = re.sub(r"\D", "", figure)
    zeros = len(digits) - len(digits.rstrip("0")) if len(digits) > 2 else 0
    scaled = str(round(round(int(digits) * factor), -zeros))
    if figure != digits or digits.startswith("0"):
        left = list(scaled.zfill(len(digits)))
        scaled = "" if len(left) > len(digits) else re.sub(r"\d", lambda _: left.pop(0), figure)
    if figure in ("0", "1", scaled) or not scaled or (scaled[0] == "0" and figure[0] != "0"):
        return None
    old, new = (bisect_left(_BOUNDS, int(re.split(r"\D", each)[0])) for each in (figure, scaled))
    return scaled if old == new or (figure != digits and max(old, new) < len(_BOUNDS)) else None


@cache
def _list_spellings(number: int) -> list[str]:
    """Returns, for example, 6, six, 6th and sixth."""
    from icu4py.messageformat import MessageFormat

    layout = "{n,number,#}|{n,spellout}|{n,ordinal}|{n,spellout,%spellout-ordinal}"
    return MessageFormat(layout, "en").format({"n": number}).split("|")


@cache
def _index_spellings() -> dict[str, int]:
    return {spelling: number for number in range(2, 101) for spelling in _list_spellings(number)}
