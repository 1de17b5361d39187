"""Tensors as they come. The cases of PyTorch and JAX run where those are installed."""

import array
import tracemalloc
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from learners import random_losses, state
from test_inputs import everything

import hedgerow as hr
from hedgerow.kernels import fixed_share_update, hedge_weights, perturbed_argmax

needs = pytest.importorskip


class OnlyDLPack:
    def __init__(self, values, device=(1, 0)):
        self._values, self._device = np.asarray(values), device

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device


def in_torch(values, dtype="float32", gradients=True):
    torch = needs("torch")
    return torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=gradients)


def in_jax(values, dtype="float32"):
    return needs("jax.numpy").array(values, dtype)


def in_lists(form, values):
    return [in_lists(form, part) for part in values] if np.ndim(values) else form(values)


FORMS = {
    "DLPack": OnlyDLPack,
    "list of DLPack": lambda a: list(map(OnlyDLPack, a)) if a.ndim else OnlyDLPack(a),
    "memoryview": lambda a: memoryview(a.copy()) if a.ndim else a,
    "ctypes": lambda a: np.ctypeslib.as_ctypes(a.copy()) if a.ndim else a,
    "array": lambda a: array.array("f", a) if a.ndim == 1 else a,
    "bfloat16": lambda a: a.astype(ml_dtypes.bfloat16),
    "float8": lambda a: a.astype(ml_dtypes.float8_e4m3fn),
    **{f"torch {kind}": partial(in_torch, dtype=kind) for kind in ["float64", "float16", "bfloat16"]},
    "torch float8": partial(in_torch, dtype="float8_e5m2", gradients=False),
    "torch strided": lambda a: in_torch(np.stack([a + 7, a], axis=-1))[..., 1],
    "torch rows": lambda a: list(in_torch(a, "bfloat16")) if a.ndim else in_torch(a),
    "torch numbers": partial(in_lists, in_torch),
    **{f"jax {kind}": partial(in_jax, dtype=kind) for kind in ["float32", "float16", "bfloat16"]},
    "jax numbers": partial(in_lists, partial(in_jax, dtype="bfloat16")),
}


def answers(form):
    stack = np.round(random_losses(12, 6) * 4).reshape(12, 2, 3) / 4
    matrix, row, column, half = stack[:, 0], stack[1, 0], stack[:, 1, 0], np.array(0.5)
    bandit, weights = hr.Exp3(3, eta=0.1, seed=0), np.full((12, 3), 1 / 3)
    bandit.act()
    return [
        *everything(form(matrix), form(row), form(column), matrix.shape),
        bandit.update(form(half)),
        hr.Hedge(3).run(form(item) for item in (row, matrix, row)).total_loss,
        hr.Hedge(3).run([form(matrix), form(matrix)]).total_loss,
        hr.Hedge(2).update({"index": form(half), "other": 1}),
        hr.Combiner().update(form(row), form(half), awake=form(row)),
        hr.Combiner(hr.MLpol(3, backend="numpy")).predict(form(matrix)),
        hr.Combiner(loss="pinball", quantile=[0.2, 0.8]).run(form(stack), form(column)).predictions,
        hr.Batch(hr.Hedge(3), 12).update(form(matrix)),
        hr.Batch(hr.Hedge(3), 2).run(form(stack)).total_loss,
        hr.Batch(hr.Hedge(3), 2).run(iter([form(stack), form(stack[0])])).total_loss,
        hr.Batch(hr.Combiner(), 2).run(form(stack), form(stack[..., 0])).predictions,
        hr.Batch(hr.Combiner(), 12).update(form(matrix), form(column)),
        hr.simulate({"h": hr.Hedge(3)}, lambda rng, rounds: form(matrix), 12, 2, seed=0).total_loss["h"],
        hr.simulate({"h": hr.Hedge(3)}, form(matrix), 12, 2, seed=0).total_loss["h"],
        hr.simulate({"h": hr.Hedge(3)}, form(stack), 2, 12, seed=0).total_loss["h"],
        hr.Hedge(9, eta=1).update(form(row), experts=[0, 4, 7]),
        hr.environments.Bernoulli(form(row)).sample(3, seed=0),
        hedge_weights(form(matrix), form(column + 1)),
        fixed_share_update(weights, form(matrix), form(column + 1), 0.1),
        perturbed_argmax(form(matrix), form(row)),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_tensor_gives_the_clean_result_everywhere(form):
    for found, expected in zip(answers(form), answers(np.array), strict=True):
        np.testing.assert_allclose(found, expected, 1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [ml_dtypes.bfloat16, in_torch, partial(in_jax, dtype="bfloat16")])
def test_a_rate_may_be_a_tensor(form):
    def rated(half):
        weights = hedge_weights([0, 1], half)
        paid = fixed_share_update(weights, [1, 0], half, half)
        noise = hr.environments.Gaussian([0, 1], half)
        return [paid, *weights, hr.FixedShare(2, eta=half, alpha=half).eta, *noise.std]

    assert rated(form(0.5)) == rated(0.5)


@pytest.mark.parametrize(
    "form", [partial(OnlyDLPack, device=(2, 0)), lambda a: in_torch(a).to("meta")], ids=["DLPack", "torch"]
)
def test_a_tensor_on_another_device_is_refused(form):
    before = state(learner := hr.Hedge(2))
    for call, data in [
        (learner.update, form([0.0, 1])),
        (learner.update, [form(0.0), form(1.0)]),
        (learner.run, form([[0.0, 1]])),
        (hr.Batch(learner, 1).run, form([[[0.0, 1]]])),
    ]:
        with pytest.raises(TypeError, match=r"is on the device .* move it there first"):
            call(data)
    assert state(learner) == before


@pytest.mark.parametrize("form", [OnlyDLPack, lambda a: a.astype(ml_dtypes.bfloat16), in_jax])
def test_a_large_tensor_is_not_copied_whole(form):
    losses = form(np.zeros((4000, 500), "f4"))
    tracemalloc.start()
    hr.Hedge(500, eta=1).run(losses)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("shape", [(2,), (3, 2)])
@pytest.mark.parametrize(
    "share", [OnlyDLPack, lambda a: needs("torch").from_numpy(a)], ids=["DLPack", "torch"]
)
def test_a_kernel_writes_into_a_float64_tensor(share, shape):
    out = share(memory := np.zeros(shape))
    assert hedge_weights(np.resize([0, np.log(3)], shape), 1, out) is out
    np.testing.assert_allclose(fixed_share_update(out, [1, 0], np.log(3), 0.5), 0.75)
    np.testing.assert_allclose(memory, 0.5)
    with pytest.raises(ValueError, match="overlaps"):
        fixed_share_update(out, out, 1, 0.1)
    with pytest.raises(TypeError, match="float32"):
        fixed_share_update(share(memory.astype("f4")), [1, 0], 1, 0.1)


def test_a_kernel_never_changes_a_gradient_unnoticed():
    losses, weights = in_torch([1, 0]), in_torch([0.5, 0.5], "float64", gradients=False)
    with pytest.raises(ValueError, match="must not require gradients"):
        fixed_share_update(in_torch([0.5, 0.5], "float64"), losses, 1, 0.1)
    objective = (weights * losses).sum()
    fixed_share_update(weights, losses, 1, 0.1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        objective.backward()


def test_a_jax_array_is_never_written():
    with needs("jax").enable_x64(), pytest.raises(ValueError, match="read-only"):
        fixed_share_update(in_jax([0.5, 0.5], "float64"), [1, 0], 1, 0.1)


def test_a_traced_array_is_refused():
    with pytest.raises(TypeError, match="outside jit"):
        needs("jax").jit(hr.Hedge(2).update)(np.ones(2))
