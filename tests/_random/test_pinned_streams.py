"""A seed's batches are part of the interface: a change to any digest here breaks users' results."""

import hashlib

import pytest
from batches import dataset, run

# These tasks call no function whose last digit depends on the processor.
DIGESTS = {
    "PerceptualDecisionMaking-v0": "36c7b0dd1cae8460",
    "GoNogo-v0": "a9ae3045255df834",
    "DelayComparison-v0": "1f1da734804e5e4f",
    "PulseDecisionMaking-v0": "1c7e2f9b3fbfd218",
}


@pytest.mark.parametrize("task", DIGESTS)
def test_seeded_batches_stay_the_same(task, kernels):
    batches = run(dataset(task, restart="never"))
    assert hashlib.sha256(b"".join(array.tobytes() for array in batches)).hexdigest()[:16] == DIGESTS[task]
