"""States that are hard to carry from one format or backend to another.

With release 0.1.0 on the path, running this file writes them to data/saved/format-1/hard, beside what
that release does next.
"""

import json
import pickle
from pathlib import Path

import numpy as np

import hedgerow as hr

FOLDER = Path(__file__).parent / "data/saved/format-1/hard"
BACKENDS = ["rust", "numpy"]


def wavy(rounds, n=3):
    return np.abs(np.sin(np.arange(float(rounds * n)) ** 2)).reshape(rounds, n)


def repeated(row, rounds):
    return np.tile(np.array(row, float), (rounds, 1))


INFINITE = np.vstack([wavy(5), [[0.5, np.inf, 0.2]], wavy(3)])
BEHIND, COMEBACK = repeated([0, 1, 0.5], 900), repeated([1, 0, 0.5], 901)
DROWNED = np.vstack([repeated([1e17] * 3, 2), wavy(9)])

# A class, its keywords, the losses before the save, and those after it.
CASES = {
    "hedge_underflowed": ("Hedge", {"eta": 1.0}, BEHIND, COMEBACK),
    "hedge_infinite": ("Hedge", {"eta": 1.0}, INFINITE, wavy(9)),
    "hedge_without_an_expert": ("Hedge", {"eta": 1.0, "prior": [1, 2, 0]}, wavy(9) * [1, 1, 0], wavy(9)),
    "hedge_drowned": ("Hedge", {"eta": 1.0}, DROWNED, wavy(9)),
    "ada_hedge_long": ("Hedge", {}, wavy(2500), wavy(9)),
    "share_unplayed": ("FixedShare", {"eta": 1.0, "alpha": 0.1, "prior": [1, 0, 3]}, [], wavy(9)),
    "share_infinite": ("FixedShare", {"eta": 1.0, "alpha": 0.1}, INFINITE[:6], wavy(9)),
    "share_renormalised": ("FixedShare", {"eta": 200.0, "alpha": 1e-60}, 1 - np.eye(3), wavy(9) / 100),
    "share_scheduled": ("FixedShare", {"eta": 0.3, "prior": [1, 0, 3]}, wavy(2500), wavy(9)),
    "share_everything": ("FixedShare", {"eta": 1.0, "alpha": 1.0}, wavy(9), wavy(9)),
    "share_nothing": ("FixedShare", {"alpha": 0.0}, wavy(9), wavy(9)),
    "share_underflowed": ("FixedShare", {"eta": 1.0, "alpha": 1e-300}, BEHIND, COMEBACK),
    "ftpl_long": ("FTPL", {"epsilon": 0.1, "noise": "exponential"}, wavy(2500), wavy(9)),
    "mlpol_unplayed": ("MLpol", {}, [], wavy(9)),
    "boa_long": ("BOA", {"prior": [1, 0, 3]}, wavy(2500), wavy(9)),
    "exp3_underflowed": ("Exp3", {"eta": 800.0}, repeated([1, 1, 1], 2), repeated([1, 0.75, 0.5], 4)),
    "exp3_long": ("Exp3", {"horizon": 1500}, wavy(1500), wavy(9)),
    "exp3_one_arm": ("Exp3S", {"horizon": 50}, wavy(9, 1), wavy(9, 1)),
    "exp3s_long": ("Exp3S", {"horizon": 1500, "switches": 20}, wavy(1500), wavy(9)),
}


def before_the_save(name, backend):
    """Every one of them has an action pending."""
    kind, keywords, before, after = CASES[name]
    learner = getattr(hr, kind)(after.shape[1], seed=3, backend=backend, **keywords)
    if len(before):
        learner.run(before)
    learner.act()
    return learner


def carry_on(name, learner):
    kind, _, _, after = CASES[name]
    figures = {"weights at the save": learner.weights}
    if kind.startswith("Exp3"):
        learner.update(0.25)
    result = learner.run(after, record=["loss", "actions"])
    figures |= {name: values[-20:] for name, values in result.history.items()}
    figures |= {"final weights": result.final_weights, "total loss": result.total_loss}
    if result.expert_losses is not None:
        figures["expert losses"] = result.expert_losses
    return {name: np.asarray(values).tolist() for name, values in figures.items()}


def pickled_models():
    from river import dummy, stats

    from hedgerow.integrations.river import CombinerRegressor

    members = [dummy.StatisticRegressor(statistic) for statistic in (stats.Mean(), stats.EWMean(0.9))]
    return {
        "learners": [before_the_save("share_infinite", backend) for backend in BACKENDS]
        + [hr.FTPL(3, epsilon=0.5, seed=0), hr.Exp3(3, eta=0.1, seed=0), hr.Hedge(3), hr.BOA(3)],
        "combiners": [hr.Combiner(), hr.Combiner(hr.FixedShare(3, backend="numpy"), "absolute")],
        "regressors": [CombinerRegressor(members, hr.MLpol(2))],
    }


def exercise(models):
    """Plays the models of `pickled_models` on, and gives what they say."""
    rows, said = wavy(9), []
    for learner in models["learners"]:
        said += learner.run(rows).final_weights.tolist()
    for combiner in models["combiners"]:
        said += combiner.run(rows, rows[:, 0] / 2).predictions.tolist()
    for regressor in models["regressors"]:
        for outcome in rows[:, 0]:
            regressor.learn_one({}, float(outcome))
            said.append(regressor.predict_one({}))
    return said


if __name__ == "__main__":
    assert not hasattr(hr, "Batch"), "put release 0.1.0 on the path"
    FOLDER.mkdir(exist_ok=True)
    expected = {}
    for name in CASES:
        for backend in BACKENDS:
            (learner := before_the_save(name, backend)).save(FOLDER / f"{name}-{backend}.hedgerow")
            expected[f"{name}-{backend}"] = carry_on(name, learner)
    exercise(models := pickled_models())
    (FOLDER / "models.pickle").write_bytes(pickle.dumps(models))
    expected["models"] = exercise(models)
    lines = (f"{json.dumps(name)}: {json.dumps(figures)}" for name, figures in expected.items())
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
