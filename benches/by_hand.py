"""The NumPy that a user would write for each feature. It checks nothing and keeps no books."""

import numpy as np


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def hedge(losses, eta, decay=0, optimistic=False):
    """The total loss, without a loop."""
    before = np.cumsum(losses, axis=0) - losses
    if optimistic:
        before[1:] += losses[:-1]
    rates = eta / np.arange(1, len(losses) + 1)[:, None] ** decay
    return np.vdot(softmax(-rates * before), losses)


def memory_share(losses, eta, alpha, memory):
    weights = mean = np.full(losses.shape[1], 1 / losses.shape[1])
    paid = 0.0
    for row in losses:
        paid += weights @ row
        posterior = weights * np.exp(-eta * row)
        posterior /= posterior.sum()
        weights, mean = (1 - alpha) * posterior + alpha * mean, (1 - memory) * mean + memory * posterior
    return paid


def regret_matching(losses):
    regrets, paid = np.zeros(losses.shape[1]), 0.0
    for row in losses:
        mass = regrets.sum()
        paid += (loss := regrets @ row / mass if mass else row.mean())
        regrets = np.maximum(regrets + loss - row, 0)
    return paid


def self_play(payoffs, rounds, eta):
    """The row player's total payoff, when two Hedges play a zero-sum game."""
    rows, columns, earned = np.zeros(len(payoffs)), np.zeros(payoffs.shape[1]), 0.0
    for _ in range(rounds):
        x, y = softmax(eta * rows), softmax(eta * columns)
        earned += x @ (gains := payoffs @ y)
        rows += gains
        columns -= x @ payoffs
    return earned


class Shares:
    """Fixed Share for each of several users."""

    def __init__(self, users, n, eta, alpha):
        self.weights, self.eta, self.alpha = np.full((users, n), 1 / n), eta, alpha

    def update(self, losses, members=slice(None)):
        weights = self.weights[members]
        posterior = weights * np.exp(-self.eta * losses)
        posterior *= (1 - self.alpha) / posterior.sum(axis=1, keepdims=True)
        paid = np.einsum("bi,bi->b", weights, losses)
        self.weights[members] = posterior + self.alpha / losses.shape[1]
        return paid


class LazyHedge:
    def __init__(self, n, eta):
        self.weights, self.mass, self.eta = np.ones(n), float(n), eta

    def update(self, losses, experts):
        before = self.weights[experts]
        paid = before @ losses / self.mass
        self.weights[experts] = after = before * np.exp(-self.eta * losses)
        self.mass += after.sum() - before.sum()
        return paid


class LateExp3:
    def __init__(self, n, eta):
        self.weights, self.eta = np.ones(n), eta

    def probability(self, action):
        return self.weights[action] / self.weights.sum()

    def update(self, loss, action, probability):
        self.weights[action] *= np.exp(-self.eta * loss / probability)


class ChangingHedge:
    def __init__(self, n, eta):
        self.totals, self.eta = np.zeros(n), eta

    @property
    def weights(self):
        return softmax(-self.eta * self.totals)

    def add_expert(self):
        least = self.totals.min()
        level = least - np.log(np.exp(self.eta * (least - self.totals)).mean()) / self.eta
        self.totals = np.append(self.totals, level)

    def remove_expert(self, expert):
        self.totals = np.delete(self.totals, expert)


class MLpols:
    """MLpol without the guard, for an array of combiners. `slope` is that of the loss."""

    def __init__(self, shape, slope=lambda predictions, outcomes: 2 * (predictions - outcomes)):
        self.regrets, self.squares, self.slope = np.zeros(shape), np.zeros(shape), slope
        self.largest = np.full((*shape[:-1], 1), 1e-300)

    def weights(self, members=...):
        weights = np.maximum(self.regrets[members], 0) / (self.squares[members] + self.largest[members])
        weights += ~weights.any(axis=-1, keepdims=True)
        return weights / weights.sum(axis=-1, keepdims=True)

    def predict(self, forecasts, members=...):
        return (self.weights(members) * forecasts).sum(axis=-1)

    def update(self, forecasts, outcomes, members=...):
        predictions = self.predict(forecasts, members)
        regrets = self.slope(predictions, outcomes)[..., None] * (predictions[..., None] - forecasts)
        self.regrets[members] += regrets
        self.squares[members] += (squares := regrets**2)
        self.largest[members] = np.maximum(self.largest[members], squares.max(axis=-1, keepdims=True))
        return predictions


class Panel:
    """For a long pandas frame with the same groups every day."""

    def __init__(self, frame, experts):
        self.keys = frame.groupby("unique_id").size().index
        self.experts, self.combiners = experts, MLpols((len(self.keys), len(experts)))

    def predict(self, frame):
        return self.combiners.predict(frame[self.experts].to_numpy(), self.keys.get_indexer(frame.unique_id))

    def update(self, frame):
        members = self.keys.get_indexer(frame.unique_id)
        return self.combiners.update(frame[self.experts].to_numpy(), frame.y.to_numpy(), members)

    def run(self, frame):
        predictions = np.empty(len(frame))
        for rows in frame.groupby("ds").indices.values():
            predictions[rows] = self.update(frame.iloc[rows])
        return predictions
