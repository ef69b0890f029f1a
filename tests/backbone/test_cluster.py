"""`--workers` on a real cluster of two nodes, both on loopback."""

import json
import logging
import os
import secrets
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import harness
from harness import Decoding, HarnessError, Intervention, Prompt, Query, Span, load_task, open_backbone
from harness.backbone import opening
from harness.backbone.cache.folder import measure_sizes
from harness.backbone.checkpoint import find
from harness.backbone.cluster import RayBackend
from harness.backbone.cluster.connection import connect, stay_offline
from harness.backbone.cluster.pool import Worker
from harness.backbone.cluster.replica import read_versions
from harness.backbone.interventions import LowRank, combine
from harness.backbone.local.backend import LocalBackend
from harness.backbone.local.hardware import choose_dtype
from harness.backbone.requests import Attend, Generate, Read
from harness.errors import Outage, TooLong
from harness.plugins.loading import load_plugins

PLUGIN = """
from harness import Intervention

class HalveOnWorkers(Intervention):
    by: int = 2

    def attach(self, model, blocks):
        yield blocks[0].register_forward_hook(lambda _, inputs, output: output / self.by)
"""
# More than one pass holds, on each of two workers.
READS = [Read(Span(Prompt(f"{n} is a number. " * 8)), "last", (2,)) for n in range(80)]


@pytest.fixture(scope="module")
def node_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("node-cache")


@pytest.fixture(scope="module", autouse=True)
def cluster(node_cache):
    # pytest's own folders are too long for the path of a socket.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as env,
    ):
        env.setenv("RAY_TMPDIR", folder)
        env.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would write one to the home folder
        env.setenv("HARNESS_CACHE", str(node_cache))
        env.setenv("PYTHONPATH", str(Path(harness.__file__).parent.parent), prepend=os.pathsep)
        env.delenv("RAY_ADDRESS", raising=False)
        cluster = Cluster()
        try:
            add_node(cluster)
            add_node(cluster)
            env.setenv("RAY_ADDRESS", cluster.address)
            yield cluster
        finally:
            cluster.shutdown()


def add_node(cluster):
    with stay_offline():
        cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True)


def whereabouts(someone):
    """The node and the process of a worker."""
    ask = someone.replica.__ray_call__.remote(
        lambda _: (ray.get_runtime_context().get_node_id(), os.getpid())
    )
    node, pid = ray.get(ask)
    return node, psutil.Process(pid)


@pytest.fixture
def watch(monkeypatch):
    """`watch(f)` calls f(node, process, batch) as a worker hands in a batch, before it is asked for more."""
    result = Worker.wait_for

    def install(observe):
        def observed(self, call):
            answer = result(self, call)
            if isinstance(answer, list):
                observe(*whereabouts(self), answer)
            return answer

        monkeypatch.setattr(Worker, "wait_for", observed)

    return install


@pytest.fixture(scope="module")
def run_saber(tiny_model, tmp_path_factory):
    """SABER's records on demo questions, whose gold answers make the random model right part of the time.

    Were it always wrong, the beliefs would be constants, and equal whatever the workers did.
    """
    home = tmp_path_factory.mktemp("task")
    flags = {"device": "cpu", "dtype": "float32"}
    instances = list({instance.question: instance for instance in load_task("demo")}.values())[:24]
    with open_backbone(str(tiny_model), cache=home, **flags) as lm:
        paths = lm.paths([Query(instance.question, instance.context) for instance in instances])
    rows = [
        {"question": instance.question, "context": instance.context, "answers": [both[side].text or "none"]}
        for instance, both, side in zip(instances, paths, cycle(["pk", "ck"]))
    ]
    task = home / "questions.jsonl"
    task.write_text("\n".join(map(json.dumps, rows)))

    def run(**more):
        folder = tmp_path_factory.mktemp("run")
        more |= {"backbone": str(tiny_model), "out": folder / "out", "cache": folder / "cache"}
        harness.run("saber", str(task), set="max_tokens=12,epochs=3", **flags, **more)
        (path,) = (folder / "out").rglob("saber.*.jsonl")
        return [json.loads(line) for line in path.read_text().splitlines()]

    return run


@pytest.fixture(scope="module")
def one_process(run_saber):
    records = run_saber()
    assert len({record["modes"]["answer"]["confidence"] for record in records}) == len(records) > 1
    return records


def assert_same(got, expected):
    """Equal, but for the rounding of beliefs."""
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        assert_same([got[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    else:
        assert got == (pytest.approx(expected, abs=1e-3) if isinstance(expected, float) else expected)


def assert_states(batches, requests, model, adapter=None):
    """Each request is answered once, with the states that one process reads."""
    local = LocalBackend(find(str(model)), "cpu", "float32")
    expected = dict(pair for batch in local.run(requests, adapter) for pair in batch)
    got = [pair for batch in batches for pair in batch]
    assert sorted(index for index, _ in got) == list(range(len(requests)))
    for index, response in got:
        for layer, states in expected[index].states.items():
            np.testing.assert_allclose(response.states[layer], states, rtol=1e-3, atol=1e-3)


def test_saber_on_nodes_that_cannot_see_the_model_equals_one_process(
    run_saber, one_process, tiny_model, node_cache, watch, monkeypatch
):
    # The nodes run in another folder, where this relative path leads nowhere.
    monkeypatch.chdir(tiny_model.parent)
    monkeypatch.setattr(opening, "find", lambda name: replace(find(name), model=tiny_model.name))
    answered, processes = Counter(), set()
    watch(lambda node, process, batch: (answered.update({node: len(batch)}), processes.add(process)))

    assert_same(run_saber(workers=2), one_process)

    assert len(answered) == 2
    assert min(answered.values()) > answered.total() / 3
    (shipped,) = node_cache.glob("models/*/model.safetensors")
    assert shipped.read_bytes() == (tiny_model / "model.safetensors").read_bytes()
    assert measure_sizes(node_cache)["weights sent to workers"] > shipped.stat().st_size
    assert not psutil.wait_procs(processes, timeout=120)[1]
    assert not ray.is_initialized()


def test_saber_equals_one_process_when_a_worker_is_killed_midway(
    run_saber, one_process, watch, caplog, capfd, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("harness"), "propagate", True)  # the command line turns it off
    evaluations, nodes, killed = Counter(), {}, []

    def kill_one_in_the_self_evaluations(node, process, batch):
        nodes[process] = node
        # Of SABER's requests, only these read states over a prompt as long as a context.
        if all(response.states and not response.written and response.read > 100 for _, response in batch):
            evaluations.update((process, index) for index, _ in batch)
            if not killed:
                process.kill()
                killed.append(process)

    watch(kill_one_in_the_self_evaluations)
    assert_same(run_saber(workers=2), one_process)

    (death,) = [record for record in caplog.records if "a worker died" in record.message]
    unfinished = death.args[0]
    done_by = Counter(process for process, _ in evaluations.elements())
    assert done_by[killed[0]] > 0
    assert unfinished > 0
    assert len(nodes) == 3  # the victim, its successor and the bystander
    assert len(set(nodes.values())) == 2
    assert sorted(index for _, index in evaluations.elements()) == list(range(24 * 6))
    assert capfd.readouterr().out == ""


def test_workers_outlast_a_users_error_an_abandoned_run_with_an_adapter_and_a_lost_node(
    cluster, tiny_model, watch, monkeypatch, tmp_path
):
    """One test, since starting the workers takes longer than all of this."""
    random = np.random.default_rng(0)
    shapes = {"A": (2, 32), "B": (32, 2)}
    adapter = {
        f"model.layers.0.self_attn.o_proj.{name}": random.normal(size=shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    Path(tmp_path, "halve.py").write_text(PLUGIN)
    load_plugins([tmp_path / "halve.py"])
    (halve,) = (cls() for cls in Intervention.__subclasses__() if cls.__name__ == "HalveOnWorkers")
    adapter = combine([LowRank(arrays=adapter), halve])
    with closing(RayBackend(find(str(tiny_model)), None, "float32", 2)) as backend:
        assert_states(backend.run(READS, adapter), READS, tiny_model, adapter)
        attends = [Attend(read.span, "It is") for read in READS[:4]]
        assert_states(backend.run(attends, adapter), attends, tiny_model, adapter)

        with pytest.raises(TooLong, match=r"^a prompt of .* does not fit the window"):
            list(backend.run([Generate(Prompt("word " * 9000), Decoding())], None))

        abandoned = backend.run(READS, adapter)
        batches = [next(abandoned)]
        assert_states(backend.run(READS, None), READS, tiny_model)
        assert_states([*batches, *abandoned], READS, tiny_model, adapter)

        (second,) = cluster.worker_nodes

        def remove_the_second_node(node, process, batch):
            if node == second.node_id and cluster.worker_nodes:
                cluster.remove_node(second)
                process.wait(120)

        watch(remove_the_second_node)
        monkeypatch.setattr("harness.backbone.cluster.pool.PLACEMENT_SECONDS", 2)
        try:
            assert_states(backend.run(READS, None), READS, tiny_model)
            assert not cluster.worker_nodes
        finally:
            if not cluster.worker_nodes:
                add_node(cluster)
        backend.close()


def test_the_workers_choose_the_number_type(tiny_model, monkeypatch):
    theirs = choose_dtype(None, "cpu")
    monkeypatch.setattr("harness.backbone.local.hardware.choose_dtype", lambda name, _: name or "float16")
    with closing(RayBackend(find(str(tiny_model)), None, None, 1)) as backend:
        assert backend.card.dtype == theirs
        assert theirs in backend.identify(Prompt("Hello."), True)


def test_repeated_deaths_end_in_an_error(tiny_model, monkeypatch):
    start, victims = Worker.__init__, []

    def start_and_kill(self, bundle):
        start(self, bundle)
        victims.append(whereabouts(self)[1])
        victims[-1].kill()

    monkeypatch.setattr(Worker, "__init__", start_and_kill)
    with (
        closing(RayBackend(find(str(tiny_model)), "cpu", "float32", 1)) as backend,
        pytest.raises(Outage, match="3 workers in a row died"),
    ):
        list(backend.run(READS, None))
    assert len(victims) >= 3


def test_a_node_with_other_code_is_refused(tiny_model, monkeypatch):
    monkeypatch.setattr(
        "harness.backbone.cluster.backend.read_versions", lambda: read_versions() | {"saber-harness": "0"}
    )
    with (
        closing(RayBackend(find(str(tiny_model)), "cpu", "float32", 1)) as backend,
        pytest.raises(Outage, match=r"127\.0\.0\.1 has saber-harness \w+, and this one 0"),
    ):
        list(backend.run(READS, None))


def test_a_cluster_that_is_too_small_or_taken_is_an_error(tiny_model, monkeypatch):
    with connect():
        with pytest.raises(HarnessError, match="each needs a core, and Ray has 2"):
            RayBackend(find(str(tiny_model)), "cpu", "float32", 3)

        assert ray.util.placement_group([{"CPU": 1}]).wait(120)
        monkeypatch.setattr("harness.backbone.cluster.pool.PLACEMENT_SECONDS", 1)
        with (
            closing(RayBackend(find(str(tiny_model)), "cpu", "float32", 2)) as backend,
            pytest.raises(HarnessError, match="no free room for --workers 2"),
        ):
            backend.run(READS, None)
