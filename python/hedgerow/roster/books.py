"""Carries what every learner records across a change of experts."""

from dataclasses import fields

import numpy as np

from hedgerow._reference.books import Books
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, standings


def carried_books(change: Change, state: State) -> State:
    """A newcomer is booked with the learner's own loss."""
    books = {field.name: state[field.name] for field in fields(Books) if field.name in state}
    return books | {
        "totals": change.applied(state["totals"], state["paid"]),
        "totals_rest": change.applied(state["totals_rest"], np.nan_to_num(state["paid_rest"])),
        # The action would be drawn again from the new weights, and a bandit's loss credited to the wrong arm.
        "acted": np.zeros_like(state["acted"]),
    }


def level_with_the_best(change: Change, state: State) -> State:
    total, rest, _ = standings(state["totals"], state["totals_rest"], among=True)
    return {
        "totals": change.applied(state["totals"], total),
        "totals_rest": change.applied(state["totals_rest"], rest),
    }
