"""Promises about the process: signals, forks, threads, memory limits and failing disks."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
from learners import VARIANTS, assert_close, random_losses, state

import hedgerow as hr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals and resource limits")


def python(code, returns=0, variables=()):
    """Runs code in a new process. The time limit only ends a hang."""
    source = "import os, resource, signal, sys, numpy as np, hedgerow as hr\n" + textwrap.dedent(code)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", source],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment | dict(variables),
    )
    assert done.returncode == returns, done.stderr
    return done.stdout.strip()


def endless(n, dtype=float):
    return np.broadcast_to(np.arange(n, dtype=dtype) % 2, (10**12, n))


@pytest.mark.parametrize(
    ("n", "dtype", "backend"),
    [(2, float, "rust"), (2, int, "rust"), (30_000, float, "rust"), (2, float, "numpy")],
)
def test_ctrl_c_keeps_the_rounds_finished(ctrl_c, n, dtype, backend):
    learner = hr.Hedge(n, eta=1e-9, backend=backend)
    with pytest.raises(KeyboardInterrupt):
        learner.run(endless(n, dtype))
    rounds = learner.rounds + 5
    assert rounds > 5
    result = learner.run(endless(n)[:5])
    assert result.expert_losses[:2].tolist() == [0, rounds]
    assert_close(result.final_weights[1] / result.final_weights[0], np.exp(-1e-9 * rounds))


@pytest.mark.parametrize(
    "call",
    [
        lambda: hr.best_sequence(endless(10), 100, path=False),
        lambda: hr.simulate(hr.Hedge(2), hr.environments.Alternating(2), 10**12, 4),
        lambda: hr.Combiner().run(endless(100_000)[: 10**6], np.zeros(10**6)),
        lambda: hr.FTPL(1000, epsilon=0.1, redraw=True).run(endless(1000)),
    ],
)
def test_ctrl_c_stops_every_long_call(ctrl_c, call):
    with pytest.raises(KeyboardInterrupt):
        call()


def test_threads_work_after_a_fork():
    code = """
        losses = np.random.default_rng(0).random((40, 30_000))
        def total():
            study = hr.simulate(hr.Hedge(2), hr.environments.Switching(2), 100, 4, seed=0)
            result = hr.FixedShare(30_000, eta=0.1).run(losses, threads=2)
            return result.total_loss + study.regret["Hedge"].sum()
        expected = total()
        if (child := os.fork()) == 0:
            os._exit(int(total() != expected))
        print(os.waitpid(child, 0)[1], total() == expected)
    """
    assert python(code) == "0 True"


@pytest.mark.parametrize(
    ("variables", "argument", "threads"),
    [
        ({}, None, 2),
        ({"OMP_NUM_THREADS": "1,4"}, None, 1),
        ({"OMP_NUM_THREADS": "1", "HEDGEROW_NUM_THREADS": "2"}, None, 2),
        ({"HEDGEROW_NUM_THREADS": "2"}, 1, 1),
    ],
)
def test_the_thread_count_follows_the_argument_and_then_the_environment_at_import(
    variables, argument, threads
):
    code = f"""
        os.environ["OMP_NUM_THREADS"] = "1"  # as a local Dask client does
        before = len(os.listdir("/proc/self/task"))
        hr.Hedge(50_000).run(np.zeros((4, 50_000)), threads={argument})
        used = 1 + len(os.listdir("/proc/self/task")) - before
        print(min(used, 2) == min({threads}, len(os.sched_getaffinity(0))))
    """
    assert python(code, variables=variables) == "True"


def test_no_copy_is_made_on_another_thread_if_the_environment_allows_only_one():
    code = """
        import threading
        import pandas as pd
        values, started = np.random.default_rng(0).random((200_000, 4)), []
        threading.setprofile(lambda *_: started.append(1))
        hr.Combiner().run(values[:, 1:], values[:, 0])
        hr.Panel(by=None).run(pd.DataFrame(values, columns=[*"yabc"]).assign(ds=np.arange(200_000)))
        print(len(started))
    """
    assert python(code, variables={"HEDGEROW_NUM_THREADS": "1"}) == "0"


def test_a_bad_thread_variable_is_named():
    code = """
        try:
            hr.Hedge(2).run([[0, 0]])
        except ValueError as error:
            print(error)
    """
    assert "HEDGEROW_NUM_THREADS" in python(code, variables={"HEDGEROW_NUM_THREADS": "many"})


def test_updates_survive_a_thread_that_writes_the_environment():
    code = """
        import threading
        learner, row = hr.Hedge(70_000, eta=0.1), np.zeros(70_000)
        (player := threading.Thread(target=lambda: [learner.update(row) for _ in range(200)])).start()
        while player.is_alive():
            os.environ.update({f"V{index}": "1" for index in range(200)})
            os.environ.clear()
        print(learner.rounds)
    """
    assert python(code) == "200"


@pytest.mark.parametrize(("backend", "rounds"), [("rust", 30_000), ("numpy", 100)])
def test_a_learner_shared_by_two_threads_loses_no_round(backend, rounds):
    learner, losses, outcomes = hr.Hedge(50, eta=0.01, backend=backend), np.ones((rounds, 50)), []

    def work():
        for _ in range(30):
            try:
                learner.run(losses)
                outcomes.append("played")
            except RuntimeError as error:
                outcomes.append(str(error))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(outcomes) == 60
    assert all(outcome == "played" or "in use" in outcome for outcome in outcomes)
    assert learner.rounds == outcomes.count("played") * rounds > 0
    assert_close(learner.total_loss, learner.rounds)


@pytest.mark.parametrize("kind", [hr.Hedge, hr.Combiner])
def test_a_failed_call_keeps_another_threads_rounds(kind):
    model, played, stop = hr.Hedge(4) if kind is hr.Hedge else hr.Combiner(), [], threading.Event()
    outcome, outcomes = ((), ()) if kind is hr.Hedge else ((0.0,), (np.zeros(10_001),))
    blocks = [np.zeros((2, 4))] * 5000 + [np.full((1, 4), -np.inf)]

    def other():
        while not stop.is_set():
            with contextlib.suppress(RuntimeError):
                played.append(model.update(np.ones(4), *outcome))

    (thread := threading.Thread(target=other)).start()
    for _ in range(10):
        with pytest.raises((ValueError, RuntimeError)):
            model.run(blocks if kind is hr.Hedge else np.vstack(blocks).astype(">f8"), *outcomes)
    stop.set()
    thread.join()
    assert model.rounds == len(played)


@pytest.mark.parametrize(
    "run", ["play()", "threading.Thread(target=play, daemon=True).start(); time.sleep(60)"]
)
@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("hr.Hedge(2)", "np.broadcast_to([0.0, 1.0], (10**12, 2))"),
        ("hr.Hedge(2, backend='numpy')", "np.broadcast_to([0, 1], (10**12, 2))"),
        ("hr.Combiner()", "np.broadcast_to(np.arange(10.0**4), (10**7, 10**4)), np.zeros(10**7)"),
    ],
    ids=["learner", "reference", "combiner"],
)
def test_a_signal_handler_can_save_the_rounds_finished(tmp_path, model, arguments, run):
    python(f"""
        import threading, time
        model = {model}
        def play():
            model.run({arguments})
        def handle(*_):
            if model.rounds:
                # First, or a slow save would be interrupted by the next one, again and again.
                signal.setitimer(signal.ITIMER_REAL, 0)
                model.save({str(tmp_path / "state")!r})
                sys.exit(0)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.3)
        {run}
    """)
    assert hr.load(tmp_path / "state").rounds > 0


def test_an_interruption_keeps_the_earlier_curve(ctrl_c):
    learner = hr.Hedge(10, eta=0.1)
    with pytest.raises(KeyboardInterrupt):
        learner.run(endless(10))
    assert len(learner.run(endless(10)[:5]).curve.rounds) >= 128


@pytest.mark.parametrize(
    "call",
    [
        "hr.Hedge(1000, eta=0.1).run(losses)",
        "hr.Combiner().run(losses, losses[:, 0])",
        "hr.best_sequence(losses, 2)",
        "hr.simulate(hr.Hedge(2), hr.environments.Alternating(2), 10, 10**4, progress=True)",
    ],
)
def test_exit_beside_a_daemon_thread(call):
    code = f"""
        import threading, time
        losses = np.ones((2000, 1000), np.int64)
        threading.Thread(target=lambda: [{call} and None for _ in range(10**6)], daemon=True).start()
        time.sleep(0.15)
        print("leaving")
    """
    assert [python(code) for _ in range(2)] == ["leaving"] * 2


def test_sizes_that_cannot_be_had_are_memory_errors():
    code = """
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        huge, learner = np.broadcast_to(0.0, (10**12, 1000)), hr.Hedge(1000)
        for call in [
            *(lambda n=n: hr.Hedge(n) for n in (10**9, 10**12, 10**30)),
            lambda: hr.Hedge(10**12, backend="numpy"),
            lambda: hr.FTPL(10**12, horizon=5),
            lambda: hr.Exp3(10**12, horizon=5),
            lambda: learner.run(huge, record="weights"),
            lambda: hr.best_sequence(huge, 10**7, path=False),
            lambda: hr.best_sequence(huge[:5], 10**15),
            lambda: hr.best_sequence(huge, 1),
            lambda: hr.Combiner().run(huge[: 10**7], np.zeros(10**7), record="weights"),
            lambda: hr.Combiner().run(huge[: 10**7], np.zeros(10**7), delay=10**7),
            lambda: hr.environments.Switching(1000).sample(10**15, 0),
            lambda: hr.simulate(learner, hr.environments.Switching(1000), 1000, 10**12),
            lambda: hr.simulate(learner, hr.environments.Switching(1000, 10**12), 10**13),
        ]:
            try:
                call()
                print("accepted")
            except MemoryError:
                pass
        print(learner.rounds)
    """
    assert python(code) == "0"


@pytest.mark.parametrize(
    "call",
    [
        "hr.Combiner().run(np.broadcast_to([0.0, 1.0], (10**7, 2)), np.zeros(10**7), delay=10**7)",
    ],
)
def test_a_call_that_grows_past_a_memory_cap_is_a_memory_error(call):
    code = f"""
        for megabytes in (150, 275, 400):
            with open("/proc/self/statm") as pages:
                cap = int(pages.read().split()[0]) * resource.getpagesize() + (megabytes << 20)
            resource.setrlimit(resource.RLIMIT_AS, (cap, -1))
            try:
                {call}
            except MemoryError:
                print("refused")
    """
    assert python(code).split() == ["refused"] * 3


def test_a_new_process_continues_bit_for_bit(tmp_path):
    losses, learners = random_losses(600, 37), [make(37) for make in VARIANTS]
    np.save(tmp_path / "rest.npy", losses[300:])
    for index, learner in enumerate(learners):
        learner.run(losses[:300])
        learner.save(tmp_path / str(index))
        learner.run(losses[300:])
    python(f"""
        os.chdir({str(tmp_path)!r})
        for name in map(str, range({len(learners)})):
            (learner := hr.load(name)).run(np.load("rest.npy"))
            learner.save(name)
    """)
    assert [state(hr.load(tmp_path / str(index))) for index in range(len(learners))] == list(
        map(state, learners)
    )


@pytest.mark.parametrize(
    ("handler", "returns"), [("SIG_IGN", 1), ("SIG_DFL", -signal.SIGXFSZ)], ids=["full disk", "killed"]
)
def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, handler, returns):
    (earlier := hr.Hedge(3)).save(tmp_path / "learner")
    # Past this limit on a file's size, a write fails or its signal kills the process.
    code = f"""
        signal.signal(signal.SIGXFSZ, signal.{handler})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        hr.Hedge(100_000).save({str(tmp_path / "learner")!r})
    """
    python(code, returns)
    assert state(hr.load(tmp_path / "learner")) == state(earlier)
    assert len(list(tmp_path.iterdir())) == (1 if returns == 1 else 2)


def test_the_import_and_a_run_load_nothing_heavy():
    code = """
        hr.Hedge(2).run([[0, 1]])
        heavy = {"scipy", "matplotlib", "pandas", "narwhals", "tqdm", "dask", "numba"}
        print(sorted(heavy & set(sys.modules)))
    """
    assert python(code) == "[]"


@pytest.mark.parametrize(
    ("package", "call"),
    [("matplotlib", "hr.Hedge(2).run([[0, 1]]).plot()"), ("river", "import hedgerow.integrations.river")],
)
def test_a_missing_extra_names_its_install_command(package, call):
    code = f"""
        sys.modules[{package!r}] = None
        try:
            {call}
        except ImportError as error:
            print(error)
    """
    assert f"pip install {package}" in python(code)
