"""Trials that lack a key are never selected by it, and arrays without gaps are ordinary arrays."""

import copy
import operator
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_cases import PDM, Probe

import neurogym_fast as ngym

COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]


def info_of(**columns):
    """Return the `info` of a batch with these values, of which None is missing."""

    class Listed(Probe):
        def _new_trial(self, place=0):
            super()._new_trial(level=place)
            return {name: values[place] for name, values in columns.items()}

    count = len(next(iter(columns.values())))
    return ngym.sample_trials(Listed(), count, place=range(count)).info


def picked(selection):
    return np.arange(selection.size)[selection.ravel()].tolist()


def stored(tmp_path):
    pytest.importorskip("zarr")
    return ngym.generate(TASKS, tmp_path / "s.zarr", 60, seed=0, progress=False)[:]


def released_pickle(_):
    batch = ngym.sample_trials(TASKS, 60, seed=0)
    batch.info = {key: np.ma.MaskedArray(values.data, values.mask) for key, values in batch.info.items()}
    return pickle.loads(pickle.dumps(batch))


TASKS = ["yang19.go-v0", "yang19.dm1-v0"]
SOURCES = {
    "sample_trials": lambda _: ngym.sample_trials(TASKS, 60, seed=0),
    "TrialDataset": lambda _: ngym.TrialDataset(TASKS, batch_size=60, seed=0, engine="eager")(),
    "details": lambda _: ngym.Dataset(TASKS, batch_size=8, seq_len=90, seed=0, details=True)()[2],
    "store": stored,
    "pickle": released_pickle,
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_selection_has_only_trials_with_the_key(source, tmp_path):
    info = SOURCES[source](tmp_path).info
    values = info["coh1_mod1"].ravel().tolist()
    expected = [i for i, value in enumerate(values) if value is not None and value < 0.45]
    assert expected and None in values
    assert picked(info["coh1_mod1"] < 0.45) == expected
    assert not isinstance(info["task_index"], np.ma.MaskedArray)


NUMBERS = [0, None, 1, 2, None, -1, 0, 2, None]
OTHERS = [1, 1, None, 2, None, 0, 0, None, 2]
INFO = info_of(a=NUMBERS, b=OTHERS, whole=list(range(-4, 5)))
FORMS = [
    (lambda x: x, lambda x: x),
    (lambda x: 1 - 2 * x, lambda x: 1 - 2 * x),
    (np.cos, np.cos),
    (lambda x: abs(x.astype(float)) ** 2, lambda x: x * x),
    (lambda x: np.ones(9) + x, lambda x: 1 + x),
    (lambda x: INFO["whole"] * 0 + x, lambda x: x),
    (lambda x: np.clip(x, 0, 1), lambda x: min(max(x, 0), 1)),
    (lambda x: np.concatenate([x[:4], x[4:]]), lambda x: x),
    (lambda x: np.stack([x, x], axis=1).max(1), lambda x: x),
    (lambda x: np.where(np.ones(9, bool), x, 5), lambda x: x),
    (lambda x: np.broadcast_to(np.copy(x), (2, 9))[1], lambda x: x),
    (lambda x: np.digitize(x, [1]), lambda x: int(x >= 1)),
    (lambda x: pickle.loads(pickle.dumps(copy.deepcopy(x))), lambda x: x),
]


@st.composite
def comparisons(draw):
    """Return a test of an array, and its value for each trial: True, False, or None for unknown."""
    name, values = draw(st.sampled_from([("a", NUMBERS), ("b", OTHERS), ("whole", range(-4, 5))]))
    (form, meaning), limit = draw(st.sampled_from(FORMS[: 1 if name == "whole" else None])), draw(LIMITS)
    compare = draw(st.sampled_from(COMPARISONS))
    on_array, on_number = draw(
        st.sampled_from(
            [
                (lambda x: compare(x, limit), lambda x: compare(x, limit)),
                (lambda x: compare(np.full(9, limit), x), lambda x: compare(limit, x)),
                (lambda x: compare(INFO["whole"] * 0 + limit, x), lambda x: compare(limit, x)),
                (lambda x: np.less_equal(x, limit), lambda x: x <= limit),
                (lambda x: np.isin(x, [0, limit]), lambda x: x in (0, limit)),
                (lambda x: np.isin(x, [limit], invert=True), lambda x: x != limit),
                (lambda x: np.isclose(limit, x), lambda x: x == limit),
                (lambda x: x.astype(bool), bool),
                (np.isfinite, np.isfinite),
            ]
        )
    )
    return on_array(form(INFO[name])), [None if x is None else bool(on_number(meaning(x))) for x in values]


def negated(test):
    return ~test[0], [None if x is None else not x for x in test[1]]


def joined(first, second, how):
    function, decisive = how
    pairs = zip(first[1], second[1], strict=True)
    truth = [decisive if decisive in pair else None if None in pair else not decisive for pair in pairs]
    return function(first[0], second[0]), truth


LIMITS = st.integers(-1, 2)
JOINS = st.sampled_from(
    [(operator.or_, True), (operator.and_, False), (np.logical_or, True), (np.logical_and, False)]
)


@given(
    st.recursive(
        comparisons(), lambda inner: inner.map(negated) | st.builds(joined, inner, inner, JOINS), max_leaves=4
    )
)
def test_selections_follow_the_logic_of_three_values(test):
    selection, truth = test
    assert picked(selection) == [i for i, value in enumerate(truth) if value]
    assert selection.tolist() == truth


def test_selections_can_be_joined_in_place():
    either, both, plain = INFO["a"] == 0, INFO["a"] == 0, np.ones(9, bool)
    either |= INFO["b"] == 1
    both &= INFO["b"] == 0
    plain &= INFO["a"] != 0
    assert (picked(either), picked(both), picked(~both)) == ([0, 1, 6], [6], [0, 1, 2, 3, 5, 7, 8])
    assert picked(plain) == [2, 3, 5, 7]


def test_text_truth_values_vectors_and_objects_are_selected_alike():
    info = info_of(
        text=["a", None, "b"],
        flag=[True, None, False],
        pair=[(0, 0), None, (3, 0)],
        any=[("a", 1), None, ("b", 2)],
    )
    assert picked(info["text"] != "a") == picked(~np.isin(info["text"], ["a"])) == [2]
    assert picked(info["text"] < "b") == picked(info["flag"]) == picked((info["pair"] < 1).all(1)) == [0]
    assert picked(~info["flag"]) == [2]
    assert picked(info["any"] <= info["any"]) == [0, 2]


def test_choices_of_trials_without_the_period_select_nothing():
    batch = ngym.sample_trials(Probe(), 30, seed=0)
    assert picked(batch.choices(batch.gt, "probe") == 0) == picked(batch.starts["probe"] >= 0)


@pytest.mark.parametrize("name", ["a", "whole"])
def test_code_for_masked_arrays_works_with_and_without_gaps(name):
    values = INFO[name]
    masked = np.ma.MaskedArray(np.asarray(values), np.array([x is None for x in values.tolist()]))
    uses = [
        *map(operator.attrgetter, ["mask", "data", "fill_value"]),
        *map(operator.methodcaller, ["compressed", "count", "mean", "max", "tolist"]),
        *(np.ma.getmaskarray, np.ma.getdata, np.ma.median, np.ma.unique, np.ma.sort, np.unique, np.std),
        lambda x: x.filled(-7),
        lambda x: x[2:4].mask,
        lambda x: x[~x.mask].count(),
        lambda x: (x < 1).filled(False),
        lambda x: (x < 1).mean(),
        lambda x: {x.sum(): 1},
        lambda x: np.ma.concatenate([x, x]).mask.any(),
    ]
    for use in uses:
        assert repr(np.ma.array(use(values)).tolist()) == repr(np.ma.array(use(masked)).tolist())


def test_masking_an_array_without_a_mask_is_refused():
    with pytest.raises(ValueError, match="np.ma.array"):
        INFO["whole"].copy()[0] = np.ma.masked


def whole_arrays():
    details = ngym.Dataset(PDM, batch_size=2, seq_len=30, seed=0, details=True)()[2]
    coh = ngym.sample_trials(PDM, 5, seed=0).info["coh"]
    return [coh, coh < 10, details.info["ground_truth"], INFO["a"][INFO["a"] > 0]]


def test_torch_takes_arrays_without_gaps():
    torch = pytest.importorskip("torch")
    for values in whole_arrays():
        assert torch.as_tensor(values).tolist() == torch.from_numpy(values).tolist() == values.tolist()


@pytest.mark.skipif(find_spec("jax") is None, reason="needs JAX")
def test_jax_takes_arrays_without_gaps():
    code = """if True:
        import pickle, sys, jax, numpy as np
        for values in pickle.load(sys.stdin.buffer):
            assert np.allclose(jax.numpy.asarray(values), values)
            assert np.allclose(jax.jit(lambda x: 2 * x)(values), 2 * values)
    """
    # JAX starts threads, after which other tests could not fork.
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(whole_arrays()), check=True)
