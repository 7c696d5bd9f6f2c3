import pytest

from neurogym_fast.utils.decorators import suppress_during_pytest


@suppress_during_pytest(ZeroDivisionError, message="100% expected")
def inverse(x):
    return 1 / x


def test_listed_error_is_logged_and_suppressed_in_a_test(caplog):
    assert (inverse(4), inverse(0)) == (0.25, None)
    assert "inverse raised ZeroDivisionError" in caplog.text
    assert "100% expected" in caplog.text


def test_other_errors_are_raised():
    with pytest.raises(TypeError):
        inverse("four")


def test_listed_error_is_raised_outside_a_test(monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    with pytest.raises(ZeroDivisionError):
        inverse(0)


def test_decorator_without_its_arguments_is_refused():
    with pytest.raises(TypeError, match="classes such as ValueError"):
        suppress_during_pytest(inverse)
