import numpy as np

from neurogym_fast._datasets.trial_fit import Verdicts


def test_keywords_are_told_apart_by_name_type_and_contents():
    kinds = [{}, {"a": 1}, {"b": 1}, {"a": 1.0}, {"a": 1, "b": np.ones(2)}, {"a": 1, "b": np.zeros(2)}]
    for known in kinds:
        verdicts = Verdicts()
        verdicts.add(known, False)
        found = [Verdicts(verdicts.entries).find(dict(other)) for other in kinds]
        assert found == [False if other is known else None for other in kinds]


def test_only_the_latest_are_kept():
    verdicts = Verdicts()
    for number in range(100):
        verdicts.add({"coh": number}, number % 2 == 0)
    assert [verdicts.find({"coh": number}) for number in (35, 36, 99)] == [None, True, False]
