import signal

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


@pytest.fixture
def many_cores():
    """Lets `threads=` count for more than this machine's cores."""
    _core.pretend_cores(64)
    yield
    _core.pretend_cores(None)


@pytest.fixture
def ctrl_c():
    """Raises KeyboardInterrupt from a signal, soon after the test starts."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
