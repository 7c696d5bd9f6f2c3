import pytest
from hypothesis import HealthCheck, settings

from neurogym_fast._random import keyed_stream

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(params=keyed_stream.available_kernels())
def kernels(request):
    """Run a test on each kernel set that this processor has. The test's id says which."""
    keyed_stream.use_kernels(request.param)
    yield request.param
    keyed_stream.use_kernels(keyed_stream.available_kernels()[-1])
