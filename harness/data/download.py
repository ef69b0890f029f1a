"""Downloads data files, whole or not at all. A `Pinned` file is checked by its hash, and kept."""

import glob
import gzip
import hashlib
import logging
import re
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

from harness.data.readers import Row, read_rows
from harness.errors import HarnessError, first_line
from harness.storage import cache_folder, replacing, unwritable

log = logging.getLogger(__name__)

# Seconds to connect, and to wait for the next bytes.
_TIMEOUT = (4, 15)

_HUB_FILE = re.compile(r"https://huggingface\.co/datasets/([^/]+/[^/]+)/resolve/([^/]+)/([^?#]+)")
_HUB_PARQUET = re.compile(r"https://huggingface\.co/api/datasets/([^/]+/[^/]+)/parquet/(.+)/(\d+)\.parquet")
# The branch on which the hub keeps its own Parquet copy of a data set.
_CONVERTED = "refs/convert/parquet"


@dataclass(frozen=True)
class Pinned:
    """Names files in `url`, a folder that never changes. `hashes` maps each file's path to its SHA-256.

    In a task's loader: `Pinned("https://example.org/v1", {"dev/qa.csv": "8eb8…"}).rows("qa.csv", data)`.
    """

    url: str
    hashes: Mapping[str, str]

    def rows(self, name: str, data: Path | None) -> Iterator[Row]:
        """Yields the records of the files called `name`, in the order of `hashes`.

        With no `data` folder they are downloaded, once. Otherwise they are looked for at any depth in it,
        gzipped or not, and copies that differ from the pinned files are read with a warning.
        """
        wanted = {sha256: path for path, sha256 in self.hashes.items() if PurePosixPath(path).name == name}
        if data is None:
            files = [_download_once(f"{self.url}/{path}", name, sha256) for sha256, path in wanted.items()]
        else:
            files = _find_copies(data, name, list(wanted))
        for file in files:
            yield from read_rows(file)


def _download_once(url: str, name: str, sha256: str) -> Path:
    kept = locate_downloads() / f"{sha256[:12]}-{name}"
    if not (kept.exists() and _hash_content(kept) == sha256):
        log.info("downloading %s, once", url)
        with download_temporarily(url, name) as path:
            if _hash_content(path) != sha256:
                raise HarnessError(
                    f"the download of {url} is cut off or has changed: its SHA-256 is not {sha256}.\n"
                    "Try again, or pass --data with a folder of local copies."
                )
            with replacing(kept) as file:
                file.write(path.read_bytes())
    return kept


def _find_copies(data: Path, name: str, hashes: list[str]) -> list[Path]:
    pattern = f"{glob.escape(str(data))}/**/{glob.escape(name)}*"
    paths = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207  # Path.glob skips links.
    found = {_hash_content(path): path for path in paths if path.name in (name, f"{name}.gz")}
    if not found:
        raise HarnessError(
            f"{data} has no file called {name} or {name}.gz.\n"
            "Give --data a folder that holds it, or leave --data out to download the data."
        )
    pinned = [found[sha256] for sha256 in hashes if sha256 in found]
    if len(pinned) < len(hashes):
        lacking = f"{len(hashes) - len(pinned)} of the {len(hashes)} pinned files called {name}"
        log.warning(
            "%s lacks %s, or its copies differ, so this is not the published task. "
            "Leave --data out to download the published files",
            data,
            lacking,
        )
    return (pinned + [path for path in found.values() if path not in pinned])[: len(hashes)]


def _hash_content(path: Path) -> str:
    """Returns the SHA-256 of the file's uncompressed content."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, EOFError, zlib.error) as error:
        raise HarnessError(f"cannot read {path}: {first_line(error)}.\nCopy it again.") from error


def locate_downloads() -> Path:
    """Returns the folder in which downloaded data is kept."""
    return cache_folder() / "data"


@contextmanager
def download_temporarily(url: str, name: str) -> Iterator[Path]:
    """Yields a temporary copy of `url`, called `name`. The caller checks it, and keeps what it needs."""
    with ExitStack() as stack:
        try:
            locate_downloads().mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(tempfile.TemporaryDirectory(".partial", ".", locate_downloads()))
            path = Path(folder, name)
            if place := _locate_on_hub(url):
                _fetch_from_hub(url, *place, Path(folder, ".hub")).rename(path)
            else:
                with path.open("wb") as file:
                    _fetch(url, file, name)
        except OSError as error:
            raise unwritable(locate_downloads(), error) from error
        yield path


def _locate_on_hub(url: str) -> tuple[str, str, str] | None:
    """Returns the data set, the revision and the file, if the URL is one of the Hugging Face Hub."""
    if found := _HUB_FILE.match(url):
        return found[1], unquote(found[2]), unquote(found[3])
    if found := _HUB_PARQUET.fullmatch(url):
        return found[1], _CONVERTED, f"{found[2]}/{int(found[3]):04d}.parquet"
    return None


def _fetch_from_hub(url: str, data_set: str, revision: str, file: str, folder: Path) -> Path:
    """Uses the hub's client, which resumes after a dropped connection and obeys HF_TOKEN and HF_ENDPOINT."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError, RevisionNotFoundError

    try:
        try:
            found = hf_hub_download(data_set, file, repo_type="dataset", revision=revision, local_dir=folder)
        except (RevisionNotFoundError, RemoteEntryNotFoundError):
            if revision != _CONVERTED:
                raise
            config, split = file.split("/")[:2]
            return _convert_to_parquet(data_set, config, split, folder)
        return Path(found)
    except Exception as error:  # the client, its HTTP library and Xet each have their own
        if isinstance(error, OSError) and error.errno:  # the disk's
            raise
        raise _report_failure(url, first_line(error.__cause__ or error).rstrip(".")) from error


def _convert_to_parquet(data_set: str, config: str, split: str, folder: Path) -> Path:
    """Converts a split from the authors' own files, as the hub would have done."""
    from datasets import load_dataset

    path = folder / "converted.parquet"
    load_dataset(data_set, config, split=split, cache_dir=str(folder)).to_parquet(path)
    return path


def _fetch(url: str, file: BinaryIO, name: str) -> None:
    import requests
    from tqdm import tqdm

    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT) as response:
            if response.status_code != requests.codes.ok:
                raise _report_failure(url, f"the server answered {response.status_code} {response.reason}")
            size = response.raw.length_remaining
            with tqdm(desc=name, total=size, unit="B", unit_scale=True, delay=1, leave=False) as bar:
                for chunk in response.iter_content(2**16):
                    file.write(chunk)
                    bar.update(max(response.raw.tell() - bar.n, 0) if size else len(chunk))
    except requests.exceptions.ChunkedEncodingError as error:
        raise _report_failure(url, "the transfer was cut off") from error
    except requests.RequestException as error:
        raise _report_failure(url, f"no answer from the server ({type(error).__name__})") from error


def _report_failure(url: str, cause: str) -> HarnessError:
    return HarnessError(
        f"cannot download {url}: {cause}.\n"
        "Try again, pass --data with a folder of local copies, or try --task demo, which needs no download."
    )
