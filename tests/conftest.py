import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from hedgerow import _core

matplotlib.use("Agg")

patient = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, **patient)
settings.register_profile("campaign", max_examples=20_000, **patient)
settings.load_profile("quick")


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    _core.use_simd(request.param)
    yield request.param
    _core.use_simd(_core.simd_levels()[0])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
