"""Joins stored predictions to the text of their instances, which results do not hold."""

from dataclasses import replace

from harness.data.load import Loaded
from harness.data.splits import hash_question, sample
from harness.errors import HarnessError, some
from harness.plugins.task import Instance, split_condition
from harness.results import Result


def find_instances(result: Result, loaded: Loaded, title: str) -> dict[str, Instance]:
    """Returns, by id, the result's instances whose task is loaded. It refuses data other than the run's."""
    settings, instances = result.settings, {instance.id: instance for instance in loaded.instances}
    records = [record for record in result.records if split_condition(record.task)[0] in loaded.tasks]
    fix = "Give the --data or --task that the run had, or leave it out with --backbone."
    if strange := [
        r.id
        for r in records
        if r.id not in instances or hash_question(instances[r.id].question) != r.question
    ]:
        raise HarnessError(f"the data lacks instances of {title}: {some(strange)}.\n{fix}")
    used = {*settings.tasks, *(() if settings.held_out else settings.train_on)}
    # A lone held-out task was fitted on the benchmarks, which its fingerprint covers.
    if used <= set(loaded.tasks) and not (settings.held_out and len(used) == 1):
        limit, seed = settings.limit, settings.drawing_seed
        parts = map(loaded.list_instances, used)
        kept = [i for part in parts for i in (sample(part, limit, seed) if limit else part)]
        if replace(loaded, instances=tuple(kept)).fingerprint != settings.data:
            raise HarnessError(f"the data is not what {title} was run on.\n{fix}")
    return {record.id: instances[record.id] for record in records}
