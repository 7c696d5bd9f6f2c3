import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast._runtime import threads


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 300), st.integers(1, 5), st.sampled_from([0, 1 << 30]))
def test_shared_work_covers_each_item_once(count, thread_count, nbytes):
    done = []
    threads.share(lambda first, stop: done.extend(range(first, stop)), count, thread_count, nbytes)
    assert sorted(done) == list(range(count))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("thread_count", [1, 3])
def test_an_error_in_any_part_reaches_the_caller_and_stops_the_others(error, thread_count):
    begun = []

    def work(first, stop):
        begun.append(first)
        raise error

    with pytest.raises(error):
        threads.share(work, 1000, thread_count, 1 << 40)
    assert 1 <= len(begun) <= thread_count
