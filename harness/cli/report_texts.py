"""Finds the questions and passages that `report` shows beside the stored predictions."""

import logging
from collections.abc import Iterator, Sequence

from harness.config import ReportConfig, select_data
from harness.core.flags import split_list
from harness.data.load import check_data_folder, load_instances, resolve
from harness.errors import HarnessError, first_line, some
from harness.plugins.task import TASKS
from harness.reporting.boards import Board
from harness.reporting.instances import find_instances
from harness.reporting.report_data import Texts

log = logging.getLogger(__name__)


def find_texts(config: ReportConfig, boards: Sequence[Board]) -> Texts:
    """Returns the text that --data and --task hold, and warns of the rest.

    A board that was run on other data gets no text. That is an error only if no board has any.
    """
    boards = [board for board in boards if board.anchor.records]
    run = list(dict.fromkeys(task for board in boards for task in board.settings.tasks))
    names = [*_find_tasks_at_hand(config, run), *split_list(config.task)]
    loaded = {
        responses: load_instances(select_data(config, own, responses=responses))
        for responses in (False, True)
        if (own := [name for name in names if responses in _find_readings(name, boards)])
    }
    if bare := [name for name in run if not any(name in each.tasks for each in loaded.values())]:
        log.warning("no questions or contexts are shown for %s: give --data or --task", some(bare))
    texts, faults = {}, []
    for board in boards:
        try:
            if data := loaded.get(board.anchor.judges_responses):
                texts[board.slug] = find_instances(board.anchor, data, board.title)
        except HarnessError as fault:
            faults.append(fault)
    if faults and not any(texts.values()):
        raise faults[0]
    for cause in map(first_line, faults):
        log.warning("a leaderboard is shown with no questions or contexts, because %s", cause)
    return texts


def _find_tasks_at_hand(config: ReportConfig, run: Sequence[str]) -> Iterator[str]:
    """Yields the tasks that need no download, which could be of gigabytes: demos, and those in --data."""
    folder = check_data_folder(config.data)
    for name, task in TASKS.all().items():
        if name in run and (folder or task.demo):
            try:
                task.load(folder)
                yield name
            except HarnessError as fault:
                log.info("%s: %s", name, first_line(fault))


def _find_readings(task: str, boards: Sequence[Board]) -> set[bool]:
    """Whether the boards that used a task read it as a log. Some may have, and others not."""
    names = resolve([task]).keys()
    using = (board for board in boards if names & {*board.settings.tasks, *board.settings.train_on})
    return {board.anchor.judges_responses for board in using} or {False}
