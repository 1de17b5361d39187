"""Saved state. Run this file as a script to write the fixtures of a new format version."""

import copy
import hashlib
import json
import os
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import hard_saves
import numpy as np
import pandas as pd
import pytest
from learners import assert_close, both_backends, every_variant, state

import hedgerow as hr
from hedgerow.quantiles.combiner import QuantileCombiner
from hedgerow.saving import migrations

SAVED = Path(__file__).parent / "data/saved"
LOSSES = np.abs(np.sin(np.arange(120.0) ** 2)).reshape(40, 3)


# Files were written from these, so an entry never changes. A new rule needs none until it has files.
LEARNERS = {
    "hedge": partial(hr.Hedge, horizon=2000),
    "ada_hedge": hr.Hedge,
    "fixed_share": partial(hr.FixedShare, horizon=2000),
    "log_share": hr.FixedShare,
    "ftpl": partial(hr.FTPL, horizon=2000),
    "fresh_ftpl": partial(hr.FTPL, epsilon=0.5, redraw=True),
    "mlpol": hr.MLpol,
    "boa": hr.BOA,
    "exp3": partial(hr.Exp3, horizon=2000),
    "exp3s": partial(hr.Exp3S, horizon=2000),
}


def changed(make, n, **keywords):
    """A learner who has played sparse rounds, and then gained one expert and lost another."""
    learner = make(n, **keywords)
    for loss in (0.5, 0.25):
        learner.update([loss], experts=[1])
    learner.add_expert()
    learner.remove_expert(0)
    return learner


OTHERS = {
    "general_hedge": partial(hr.Hedge, eta=1, decay=0.5, optimistic=True),
    "ada_share": hr.FixedShare,
    "memory_share": partial(hr.FixedShare, eta=1, alpha=0.1, memory=0.2),
    "log_memory": partial(hr.FixedShare, memory=0.2),
    "regret_matching": hr.RegretMatching,
    "changed_hedge": partial(changed, partial(hr.Hedge, eta=1)),
    "changed_share": partial(changed, partial(hr.FixedShare, eta=1, alpha=0.1)),
    "changed_ftpl": partial(changed, partial(hr.FTPL, epsilon=0.5)),
    "quantiles": lambda n, **keywords: hr.Combiner(hr.MLpol(n, **keywords), "pinball", quantile=[0.2, 0.8]),
    "combiner": lambda n, **keywords: hr.Combiner(hr.BOA(n, prior={"a": 1, "b": 2, "c": 3}, **keywords)),
    "copies": lambda n, **keywords: hr.Batch(hr.FTPL(n, epsilon=0.5, **keywords), 2),
    "grid": lambda n, **keywords: hr.Batch([hr.FixedShare(n, eta=eta, **keywords) for eta in (0.5, None)]),
    "combiners": lambda n, **keywords: hr.Batch(hr.Combiner(hr.MLpol(n, **keywords)), 2),
    "panel": lambda n, **keywords: hr.Panel(
        hr.Combiner(hr.MLpol(n, **keywords)), ["id", "h"], issued="cutoff"
    ),
}
EXAMPLES = LEARNERS | OTHERS
FILES = [
    SAVED / f"format-{version}/{name}-{backend}.hedgerow"
    for version, names in {1: LEARNERS, 2: EXAMPLES}.items()
    for name in names
    for backend in hard_saves.BACKENDS
]


def example(name, backend):
    return EXAMPLES[name](3, seed=1, backend=backend)


def play(model, rows):
    """A combiner is left with outcomes still waiting."""
    if isinstance(model, QuantileCombiner):
        return model.run(np.stack([rows, rows + 0.3], axis=1), rows.mean(axis=1), delay=2).predictions
    if isinstance(model, hr.Combiner):
        return model.run(rows, rows.mean(axis=1), delay=2).predictions
    if isinstance(model, hr.Panel):
        # A second call repeats some of the first's rows.
        cutoff, h = np.divmod(np.arange(len(rows)) + (14 if model.n_groups else 0), 2)
        frame = pd.DataFrame(rows).assign(id="a", h=h, ds=cutoff + h + 1, cutoff=cutoff, y=rows[:, 0] ** 2)
        return np.nan_to_num(model.run(frame).predictions)
    if isinstance(model, hr.Batch) and isinstance(model[0], hr.Combiner):
        return model.run(rows, rows[:, :2]).predictions
    result = model.run(rows, record=["actions", "regret"])
    curve = () if isinstance(model, hr.Batch) else result.curve
    return np.concatenate([*result.history.values(), result.final_weights, *curve], axis=None)


def assert_same_figures(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        assert_close(found[name], expected[name], atol=1e-300)


@both_backends
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_state_of_every_format_version_carries_on_on_either_backend(path, backend):
    name, saver = path.stem.split("-")
    play(fresh := example(name, backend), LOSSES[:20])
    loaded = hr.load(path) if backend == saver else hr.load(path, backend)
    assert (repr(loaded), loaded.labels) == (repr(fresh), fresh.labels)
    assert_close(play(loaded, LOSSES[20:]), play(fresh, LOSSES[20:]))


@both_backends
@pytest.mark.parametrize("saver", hard_saves.BACKENDS)
def test_a_combiner_of_format_1_carries_on_without_the_guard(saver, backend, tmp_path):
    hr.load(SAVED / f"format-1/combiner-{saver}.hedgerow", backend).save(tmp_path / "again")
    combiner = hr.load(tmp_path / "again")
    assert (combiner.robust, combiner.labels, combiner.learner.rounds) == (False, ("a", "b", "c"), 18)
    # What 0.1.0 predicts while it learns the two rounds that were waiting.
    expected = [0.7479717211018316, 0.6424335847927866, 0.5625254929589731, 0.9027145420555942]
    assert_close(combiner.run(LOSSES[20:24], [np.nan] * 4).predictions, expected)
    assert (combiner.rounds, combiner.learner.rounds, combiner.learner.backend) == (24, 20, backend)


@pytest.fixture(scope="module")
def what_0_1_0_did():
    return json.loads((hard_saves.FOLDER / "expected.json").read_text())


@both_backends
@pytest.mark.parametrize("saver", hard_saves.BACKENDS)
@pytest.mark.parametrize("name", hard_saves.CASES)
def test_a_hard_state_of_format_1_carries_on_as_it_would_have(name, saver, backend, what_0_1_0_did):
    learner = hr.load(hard_saves.FOLDER / f"{name}-{saver}.hedgerow", backend)
    assert learner.backend == backend
    assert_same_figures(hard_saves.carry_on(name, learner), what_0_1_0_did[f"{name}-{saver}"])


def test_pickles_of_0_1_0_carry_on(what_0_1_0_did):
    models = pickle.loads((hard_saves.FOLDER / "models.pickle").read_bytes())
    assert_close(hard_saves.exercise(models), what_0_1_0_did["models"])


@pytest.mark.parametrize(("saver", "backend"), [("rust", "numpy"), ("numpy", "rust")])
@pytest.mark.parametrize("name", hard_saves.CASES)
def test_a_hard_state_carries_on_on_the_other_backend(name, saver, backend, tmp_path):
    (learner := hard_saves.before_the_save(name, saver)).save(tmp_path / "learner")
    moved = hr.load(tmp_path / "learner", backend)
    assert_same_figures(hard_saves.carry_on(name, moved), hard_saves.carry_on(name, learner))


@every_variant
def test_both_backends_hold_the_same_state(make, tmp_path):
    (learner := make(3)).run(LOSSES)
    learner.save(tmp_path / "rust")
    hr.load(tmp_path / "rust", "numpy").save(tmp_path / "numpy")
    assert state(hr.load(tmp_path / "numpy", "rust")) == state(learner)
    assert (
        hr.load(tmp_path / "numpy").__getstate__()["state"].keys() == learner.__getstate__()["state"].keys()
    )


def test_an_unknown_backend_is_not_blamed_on_the_file(saved):
    with pytest.raises(ValueError, match=r"^backend must be one of"):
        hr.load(saved, "jax")


@pytest.fixture
def saved(tmp_path):
    learner = hr.Hedge(2, seed=0)
    learner.update([0, 1])
    learner.save(tmp_path / "learner")
    return tmp_path / "learner"


def test_every_truncation_and_flipped_bit_is_refused(saved):
    content = saved.read_bytes()
    flipped = [
        content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :] for at in range(len(content))
    ]
    for damaged in [
        *flipped,
        *(content[:length] for length in range(len(content))),
        content + b"\0",
        pickle.dumps(0),
    ]:
        saved.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            hr.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format": 2', b'"format": 9', "newer hedgerow"),
        (b'"n_experts": 2', b'"n_experts": 1000000000000', "does not hold 1000000000000 experts"),
        (b'{"floats": 2}', b'{"floats": 1000000000000}', "cannot load"),
        (b'"kind": "Hedge"', b'"kind": "os.system"', "damaged"),
        (b'"gap_sum"', b'"gap"', "gap_sum"),
    ],
)
def test_a_false_header_is_refused_despite_a_good_checksum(saved, old, new, message):
    content = saved.read_bytes()
    length = int.from_bytes(content[8:16], "little") + len(new) - len(old)
    body = content[:8] + length.to_bytes(8, "little") + content[16:-32].replace(old, new, 1)
    saved.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match=message):
        hr.load(saved)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX links and permissions")
def test_saving_keeps_a_link_and_the_permissions(saved):
    saved.chmod(0o640)
    (link := saved.with_name("link")).symlink_to(saved)
    (learner := hr.MLpol(5)).save(link)
    assert state(hr.load(saved)) == state(learner)
    assert saved.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(saved.parent)) == ["learner", "link"]
    with pytest.raises(FileNotFoundError, match="missing/learner"):
        learner.save(saved.parent / "missing/learner")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act for other users")
@pytest.mark.parametrize("saver", [0, 2000])
def test_saving_keeps_the_owner(saver):
    with tempfile.TemporaryDirectory() as folder:
        hr.Hedge(2).save(path := Path(folder, "learner"))
        os.chmod(folder, 0o777)
        path.chmod(0o666)
        os.chown(path, 1000, 1001)
        os.seteuid(saver)
        try:
            hr.Hedge(3).save(path)
        finally:
            os.seteuid(0)
        assert (path.stat().st_uid, path.stat().st_gid, hr.load(path).n_experts) == (1000, 1001, 3)
        assert os.listdir(folder) == ["learner"]


@pytest.mark.skipif(os.name != "posix", reason="uses a named pipe")
def test_saving_writes_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        loaded = reader.submit(hr.load, pipe)
        (learner := hr.Hedge(2)).save(pipe)
    assert pipe.is_fifo()
    assert state(loaded.result()) == state(learner)


class Named(hr.Hedge):
    __slots__ = ("slot",)

    def __init__(self, name):
        super().__init__(2, seed=0)
        self.name, self._unit, self.slot = name, 100.0, [1]


def test_a_users_subclass_and_attributes_survive_every_copy():
    (learner := Named("mine")).update([0, 1])
    combiner = hr.Combiner(learner)
    combiner._note = {"any": object}
    for duplicate in (copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))):
        for copied in (duplicate(learner), duplicate(combiner).learner):
            assert (type(copied), copied.name, copied._unit, copied.slot) == (Named, "mine", 100, [1])
            assert state(copied) == state(learner)
        assert duplicate(combiner)._note == {"any": object}


def test_a_users_subclass_saves_as_its_base_with_its_attributes(tmp_path):
    (learner := Named({"floats": 3})).update([0, 1])
    learner.save(tmp_path / "learner")
    learner.model = object()
    with pytest.raises(TypeError, match="'model'"):
        learner.save(tmp_path / "learner")
    loaded = hr.load(tmp_path / "learner")
    assert (type(loaded), loaded.name, loaded._unit, loaded.slot) == (hr.Hedge, {"floats": 3}, 100, [1])
    assert loaded.weights.tolist() == learner.weights.tolist()


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (hr.Hedge, "update"),
        (hr.FTPL, "act"),
        (Named, "weights"),
        (hr.FixedShare, "eta"),
        (hr.Combiner, "predict"),
    ],
)
def test_an_override_that_the_core_would_ignore_is_refused(base, name):
    for bases, members in [((base,), {name: 1}), ((type("Mixin", (), {name: 1}), base), {})]:
        with pytest.raises(TypeError, match=rf"Mine cannot override \w+\.{name}"):
            type(base)("Mine", bases, {**members, "__module__": __name__})


@both_backends
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_pickles_arrays_may_arrive_unaligned(name, backend):
    model, buffers = example(name, backend), []
    play(model, LOSSES)
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    moved = [memoryview(b"x" + bytes(buffer.raw()))[1:] for buffer in buffers]
    assert play(pickle.loads(data, buffers=moved), LOSSES).tolist() == play(model, LOSSES).tolist()


if __name__ == "__main__":
    folder = SAVED / f"format-{migrations.FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in EXAMPLES:
        for backend in hard_saves.BACKENDS:
            play(model := example(name, backend), LOSSES[:20])
            # A file that is there shows what an earlier build wrote, and must stay.
            if not (path := folder / f"{name}-{backend}.hedgerow").exists():
                model.save(path)
