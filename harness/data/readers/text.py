"""Decodes a text file. One whose encoding is in doubt is refused, since a wrong guess garbles it silently."""

import codecs
import io
import json
import logging
import re
from collections.abc import Iterator
from typing import IO

from harness.data.readers import limits
from harness.errors import HarnessError, UnknownEncoding

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 2**22
# A guess with this share of the best one's confidence is a rival to it.
_RIVAL = 0.9
# With fewer bytes to go by, the commonest encoding is always a rival.
_FEWEST_TELLING_BYTES = 12
# These are the same in the Windows encodings of all alphabets, and so tell nothing.
_WINDOWS_SIGNS = "\u2018\u2019“”\u2013—…•€°\xa0".encode("cp1252")
_ASCII = bytes(range(128))
# Other encodings make valid UTF-8 of a word by chance, but of fewer than this share of words.
_UTF8_BY_CHANCE = 0.05
# Half of a character, which no valid text holds, stands for each byte that cannot be decoded.
_UNDECODED = "\udfff"
codecs.register_error("harness.mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


def decode(file: IO[bytes], name: str, encoding: str | None) -> IO[str]:
    """Returns the file's text, with every line end as "\\n". All of it must be valid in one encoding."""
    found = encoding or _detect_encoding(file.read(_SAMPLE_BYTES), name)
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, found, "harness.mark")
    except LookupError as error:
        raise HarnessError(f'unknown encoding "{found}".\nGive one such as utf-8 or cp1252.') from error
    if "\0" in text.read(32):
        raise HarnessError(
            f"{name} is not a text file in {found}.\n"
            "Give JSON Lines, JSON, CSV, TSV, Parquet or xlsx. If it is text, name its --encoding."
        )
    text.seek(0)
    line = 1
    while chunk := text.read(2**20):
        valid, undecoded, _ = chunk.partition(_UNDECODED)
        line += valid.count("\n")
        if undecoded:
            raise UnknownEncoding(
                f"{name}, line {line}: a character is cut off, or is not in the encoding {found}.\n"
                "Fix the line, or name the file's encoding with --encoding."
            )
    text.seek(0)
    return text


def read_lines(text: IO[str], name: str) -> Iterator[str]:
    """Yields each line. A line that is too long is refused before all of it is in memory."""
    for number, line in enumerate(iter(lambda: text.readline(limits.MAX_ROW_CHARS + 1), ""), 1):
        if len(line) > limits.MAX_ROW_CHARS:
            raise limits.report_long_row(f"{name}, line {number}")
        yield line.removeprefix("\ufeff")  # Files joined end to end keep their byte-order marks.


def _detect_encoding(sample: bytes, name: str) -> str:
    """Returns a form of Unicode, even for damaged text, or else the encoding that chardet is sure of."""
    if (form := json.detect_encoding(sample)) != "utf-8":
        return form
    valid = sample.decode(errors="ignore").encode()
    if sample.startswith(valid) and len(sample) - len(valid) < 4:  # At most a last character is cut off.
        return form
    words = [word for word in dict.fromkeys(re.split(rb'[\s,;"]', sample)) if not word.isascii()]
    if sum(map(_is_mostly_utf8, words)) > _UTF8_BY_CHANCE * len(words):
        return form

    import chardet  # Slow to import.

    # Given whole sentences, chardet goes by their language, and reads Czech names in English as Western.
    telling = b" ".join(word for word in words if not word.translate(None, _WINDOWS_SIGNS).isascii())
    guesses = chardet.detect_all(telling) if telling else []
    rivals = [
        guess["encoding"] for guess in guesses if guess["confidence"] >= _RIVAL * guesses[0]["confidence"]
    ]
    if len(telling.translate(None, _ASCII)) < _FEWEST_TELLING_BYTES:
        rivals.append("windows-1252")
    likely = list(dict.fromkeys(rival.lower() for rival in rivals if rival))
    if None in rivals or len({telling.decode(rival, "replace") for rival in likely}) > 1:
        line = len(re.split(r"\r\n?|\n", sample.decode(errors="harness.mark").partition(_UNDECODED)[0]))
        raise UnknownEncoding(
            f"{name}, line {line}: the text is not UTF-8, and its encoding cannot be told for sure.\n"
            f"Save the file as UTF-8, or name its --encoding, such as {' or '.join(likely[:3]) or 'cp1252'}."
        )
    log.warning("%s is not UTF-8, and is read as %s. If it looks wrong, pass --encoding.", name, likely[0])
    return likely[0]


def _is_mostly_utf8(word: bytes) -> bool:
    """Tells whether most of the bytes that are not ASCII make valid UTF-8."""
    invalid = len(word) - len(word.decode(errors="ignore").encode())
    return 2 * invalid < len(word.translate(None, _ASCII))
