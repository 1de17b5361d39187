"""Reads the state that 0.1.0 saved, in which each backend had names and meanings of its own."""

from typing import Any, TypeAlias

import numpy as np

from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import add_exactly
from hedgerow._reference.recurrence import LARGEST, softmax

State: TypeAlias = dict[str, Floats]

# The names that were the same on both backends, and still are.
_UNCHANGED = {
    "ada_hedge": ["gap_sum"],
    "ada_share": ["gap_sum"],
    "log_share": ["gap_sum"],
    "mlpol": ["regrets", "squares", "largest_square"],
    "boa": ["scores", "squares"],
}


def _is_the_cores(old: State) -> bool:
    return "rounds" in old


def _books(old: State) -> dict[str, Any]:
    return _books_of_the_core(old) if _is_the_cores(old) else _books_of_the_reference(old)


def first_read(old: State) -> int | None:
    """Of FTPL's choices, it knew only whether the latest had been read."""
    books = _books(old)
    return int(books["rounds"]) if books["acted"] else None


def learner_state(old: State, spec: Spec) -> State:
    """It took no offset out of its rounds, and its curve held the best loss in place of the regret."""
    books = _books(old)
    paid, best = books["curve"].reshape(-1, 2).T
    with np.errstate(invalid="ignore"):
        curve = np.column_stack([paid, paid - best]).ravel()
    state = {
        **books,
        "curve": curve,
        **dict.fromkeys(["offset", "offset_rest", "usual_spread"], 0),
        **{name: old[name] for name in _UNCHANGED.get(spec.rule, [])},
        **(_rule_of_the_core(old, spec) if _is_the_cores(old) else _rule_of_the_reference(old, spec)),
    }
    return {name: np.array(values, np.float64, ndmin=1) for name, values in state.items()}


def _books_of_the_core(old: State) -> dict[str, Any]:
    (paid, paid_rest), (lowest, highest) = old["paid"], old["seen"]
    return {
        **{name: old[name] for name in ["totals", "curve"]},
        **{name: old[name].item() for name in ["rounds", "blind", "acted", "curve_stride"]},
        "totals_rest": old["recent"],
        "paid": paid,
        "paid_rest": paid_rest,
        "lowest_loss": lowest,
        "highest_loss": highest,
    }


def _books_of_the_reference(old: State) -> dict[str, Any]:
    return {
        **{name: old[name] for name in ["totals", "paid", "blind"]},
        "rounds": old["t"].item(),
        "totals_rest": np.zeros_like(old["totals"]),
        "paid_rest": 0,
        "lowest_loss": old["low"],
        "highest_loss": old["high"],
        "acted": old["action"].item() >= 0,
        "curve_stride": old["stride"],
        "curve": old["points"],
    }


def _rule_of_the_core(old: State, spec: Spec) -> dict[str, Any]:
    def leaves() -> Floats:
        return old["tree"][len(old["tree"]) // 2 :][: spec.n_experts]

    match spec.rule:
        case "fixed_share":
            # The weights were keep * posterior + mass * share * prior.
            keep, share, mass = (old[name].item() for name in ["keep", "share", "mass"])
            return {"posterior": old["posterior"], "posterior_sum": mass * (1 - share) / keep if keep else 1}
        case "ada_share" | "log_share":
            return {"tilts": old["tilt"]}
        case "exp3":
            return {"estimates": old["estimates"], "weights": leaves()}
        case "exp3s":
            return {"base": leaves(), "gain": old["gain"], "floor": old["floor"]}
    return {}


def _rule_of_the_reference(old: State, spec: Spec) -> dict[str, Any]:
    match spec.rule:
        case "hedge" | "ada_hedge" | "ftpl" | "fresh_ftpl":
            return _totals_with_gaps(old["totals"], old["gaps"])
        case "fixed_share" | "ada_share" | "log_share":
            return {"tilts": old["tilts"]}
        case "exp3":
            # The scores were log weights. The rate is 0 only where there is one arm.
            behind = old["scores"].max() - old["scores"]
            with np.errstate(over="ignore", under="ignore"):
                estimates = np.minimum(behind / (spec.parameters["eta"] or 1), LARGEST)
                return {"estimates": estimates, "weights": np.exp(-behind)}
        case "exp3s":
            return {"base": softmax(old["scores"]), "gain": 1, "floor": 0}
    return {}


def _totals_with_gaps(totals: Floats, gaps: Floats) -> State:
    """The weights came from the gaps to the leader, which may hold digits that the totals had lost."""
    live = gaps < np.inf
    exact, rest = add_exactly(totals[gaps.argmin()], 0.0, gaps)
    return {"totals": np.where(live, exact, totals), "totals_rest": rest}


def combiner_state(old: State, n_experts: int) -> State:
    """It had no guard, and of a waiting round it kept only the charges."""
    due = old["due"]
    charges = old["charges"].reshape(len(due), n_experts)
    # Round 0 stands for the rounds, which were not kept.
    rows = np.column_stack([0 * due, due, np.nan * due, charges, np.ones_like(charges)])
    return {"rounds": old["rounds"], "waiting": rows.ravel()}
