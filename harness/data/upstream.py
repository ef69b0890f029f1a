"""Loads the SABER paper's benchmarks and their published split.

A benchmark comes from its authors' own files ("upstream") or from the copy in SABER's repository
("the release").
"""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.download import download_temporarily, locate_downloads
from harness.data.readers import Row, read_rows
from harness.errors import HarnessError, first_line, some
from harness.plugins.task import Instance
from harness.storage import digest, replacing

log = logging.getLogger(__name__)

_MAX_BYTES = 8 * 2**30
_RELATIONS = {"supportive": True, "conflicting": False}

_COMMIT = "394cf00b0728731d57bce32b944748b1a69f4710"
_SPLIT_FILE = "saber_split.json"
SPLIT_URL = f"https://raw.githubusercontent.com/xizhu1022/SABER/{_COMMIT}/data/splits/{_SPLIT_FILE}"


@dataclass(frozen=True)
class Upstream:
    """Loads one of the SABER paper's benchmarks, and gives its instances their published ids.

    It is called with the `--data` folder, or None to download. For a benchmark of your own, use `Pinned`.

    An id is made of `name`, the record's number in `digits` digits, and the id that `convert` gave the
    instance, such as "sup" or "conf". `files` maps a glob for each local copy to its URL, in the order that
    records are numbered. Of a `sampled` benchmark, only the published ids are kept. A true passage's
    `misleading_answers` are dropped. `sha256` is the hash of the instances whose ids, after the name, are in
    `hashed`. A download with another hash is refused, and such a local copy gets a warning.
    `size` is the number of its instances, and the mean length of a passage in characters, for a dry run.
    """

    name: str
    files: Mapping[str, str]
    convert: Callable[[Row], Iterable[Instance]]
    digits: int = 6
    sampled: bool = False
    hashed: Collection[str] = ()
    sha256: str = ""
    size: tuple[int, int] | None = None

    def __call__(self, data: Path | None) -> Iterator[Instance]:
        instances = self._load_download() if data is None else list(self._read_folder(data))
        if data and self._differs(instances):
            log.warning(
                "%s in %s is not the published text. Leave --data out to download the published one",
                self.name,
                data,
            )
        return iter(instances)

    @property
    def download(self) -> Path:
        """This is the file that keeps the instances once they are downloaded."""
        return locate_downloads() / f"{self.name}-{digest(*self.files.values())[:12]}.jsonl"

    def imitate(self, data: Path | None) -> Iterator[Instance]:
        """Makes up instances of the benchmark's size. Each question has a true and a misleading passage."""
        count, characters = self.size or (0, 0)
        for n in range(count):
            question = f"What is the answer to question {n // 2} of {self.name}?"
            passage = f"{n} of {self.name} says {'yes' if n % 2 else 'no'}.".ljust(characters, ".")
            yield Instance(f"{self.name}-{n}", question, passage, ("yes",), bool(n % 2))

    def _differs(self, instances: Sequence[Instance]) -> bool:
        """Tells whether the hashed instances are all there, and their text is not the published one."""
        ids = {f"{self.name}-{ending}" for ending in self.hashed}
        found = [(i.id, i.question, i.context, i.answers, i.context_true) for i in instances if i.id in ids]
        return 0 < len(ids) <= len(found) and digest(sorted(found)) != self.sha256

    def _read_folder(self, data: Path) -> Iterator[Instance]:
        if release := _find_local(data, f"{self.name}.jsonl") or _find_local(data, f"{self.name}.jsonl.gz"):
            return self._read_release(release[0])
        copies = [_find_local(data, pattern) for pattern in self.files]
        if not all(copies):
            raise HarnessError(
                f"{data} has neither {self.name}.jsonl nor {' and '.join(self.files)}.\n"
                "Give --data the folder that holds one of them, or leave it out to download the data."
            )
        return self._read_upstream([path for shards in copies for path in shards], data)

    def _read_release(self, path: Path) -> Iterator[Instance]:
        for row in read_rows(path):
            id, relation = row.text("qid"), row.text("ck_relation")
            if not id.startswith(f"{self.name}-"):
                raise row.error(f'the id "{id}" is not one of {self.name}')
            if relation not in _RELATIONS:
                raise row.error(f'ck_relation is "{relation}", not "supportive" or "conflicting"')
            question, context, gold = row.text("question"), row.text("ck_text"), row.texts("ground_truth")
            true, claimed = _RELATIONS[relation], _read_misleading_answers(row)
            yield _check_instance(
                Instance(id, question, context, gold, true, misleading_answers=claimed), row
            )

    def _read_upstream(self, paths: Sequence[Path], data: Path | None) -> Iterator[Instance]:
        wanted = self._list_published_ids(data) if self.sampled else set()
        records = {id.rpartition("-")[0] for id in wanted}
        rows = (row for path in paths for row in read_rows(path, max_bytes=_MAX_BYTES))
        for position, row in enumerate(rows):
            record = f"{self.name}-{position:0{self.digits}d}"
            if self.sampled and record not in records:
                continue
            for instance in self.convert(row):
                if (id := f"{record}-{instance.id}") in wanted or not self.sampled:
                    yield _check_instance(replace(instance, id=id), row)

    def _load_download(self) -> list[Instance]:
        """Downloads once, and keeps only the instances, which spares later runs the upstream gigabytes."""
        path = self.download
        if path.exists() and not self._differs(kept := list(self._read_release(path))):
            return kept
        instances = self._download()
        with replacing(path) as file:
            file.writelines(f"{json.dumps(_make_release_row(i))}\n".encode() for i in instances)
        return list(self._read_release(path))

    def _download(self) -> list[Instance]:
        log.info("downloading %s, once", self.name)
        published = self._list_published_ids(None)
        with ExitStack() as stack:
            paths = [stack.enter_context(download_temporarily(url, self.name)) for url in self.files.values()]
            try:
                instances = list(self._read_upstream(paths, None))
            except HarnessError as error:
                raise self._report_change(str(error).partition("\n")[0]) from error
        ids = {instance.id for instance in instances}
        if missing := sorted(published - ids):
            raise self._report_change(f"it lacks the published ids {some(missing, 3)}.")
        if extra := sorted(ids - published):
            raise self._report_change(f"it has ids that the published split lacks: {some(extra, 3)}.")
        if self._differs(instances):
            raise self._report_change("its text differs from that of the release's samples.")
        return instances

    def _list_published_ids(self, data: Path | None) -> set[str]:
        return set(load_published_split(data).get(self.name, ()))

    def _report_change(self, cause: str) -> HarnessError:
        return HarnessError(
            f"the download of {self.name} is cut off, or is not the data that was published: {cause}\n"
            "Try again, pass --data with a folder of local copies, or try --task demo."
        )


def _read_misleading_answers(row: Row) -> tuple[str, ...]:
    """Returns the answer that a passage of the release gives, with the aliases that ConFiQA has for it."""
    metadata = row.values.get("metadata")
    fields = row.values | metadata if isinstance(metadata, dict) else row.values
    return replace(row, values=fields).optional_texts("ck_target_answer", "cf_alias")


def _check_instance(instance: Instance, row: Row) -> Instance:
    if not instance.question:
        raise row.error("the question is empty")
    if not instance.answers:
        raise row.error("there is no gold answer")
    return replace(instance, misleading_answers=()) if instance.context_true else instance


def _make_release_row(instance: Instance) -> dict[str, object]:
    return {
        "qid": instance.id,
        "question": instance.question,
        "ck_text": instance.context,
        "ground_truth": instance.answers,
        "ck_target_answer": instance.misleading_answers,
        "ck_relation": "supportive" if instance.context_true else "conflicting",
    }


def load_published_split(data: Path | None) -> dict[str, dict[str, str]]:
    """Maps each of the release's data sets to the side of every id: "train", "val" or "test"."""
    # In a clone of the release, `splits` lies beside `datasets`.
    if data and (local := _find_local(data, _SPLIT_FILE) or _find_local(data / ".." / "splits", _SPLIT_FILE)):
        return _read_split(local[0], str(local[0]))
    kept = locate_downloads() / f"{_COMMIT[:12]}-{_SPLIT_FILE}"
    if not kept.exists():
        with download_temporarily(SPLIT_URL, _SPLIT_FILE) as path:
            _read_split(path, SPLIT_URL)
            with replacing(kept) as file:
                file.write(path.read_bytes())
    return _read_split(kept, str(kept))


def _read_split(path: Path, origin: str) -> dict[str, dict[str, str]]:
    try:
        return {
            name: {id: side for side in ("train", "val", "test") for id in sides[side]}
            for name, sides in json.loads(path.read_bytes())["partition"].items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HarnessError(
            f"{origin} is not a whole copy of the published split: {first_line(error)}.\n"
            f"Put the release's {_SPLIT_FILE} in the --data folder, or try --task demo."
        ) from error


def _find_local(data: Path, pattern: str) -> list[Path]:
    """Finds the files that match a glob in `data`, or else in the nearest folder up to two levels below."""
    for below in ("", "*/", "*/*/"):
        if found := sorted(path for path in data.glob(below + pattern) if path.is_file()):
            return [path for path in found if path.parent == found[0].parent]
    return []
