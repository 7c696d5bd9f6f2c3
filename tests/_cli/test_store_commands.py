import subprocess
import sys

import pytest
from command_line import run
from stores import files_of

import neurogym_fast as ngym
from neurogym_fast._cli import main

pytest.importorskip("zarr")

GENERATE = "generate PerceptualDecisionMaking --trials 1e2 --seed 4 timing.stimulus=3e2"
STORE = "PerceptualDecisionMaking-v0.zarr"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda words: (main(words.split()), *capsys.readouterr())


def test_generate_shows_its_estimate_and_progress_and_writes_what_the_function_does(command, tmp_path):
    status, out, err = command(GENERATE)
    assert status == 0 and out.startswith(f"{STORE}: 100 trials")
    assert err.index("will take about") < err.index("  0%") < err.index("100%")
    ngym.generate("PerceptualDecisionMaking-v0", "b", 100, seed=4, env_kwargs={"timing": {"stimulus": 300}})
    assert files_of(tmp_path / STORE) == files_of(tmp_path / "b")


def test_info_and_verify_describe_a_store(command, tmp_path):
    assert command(f"{GENERATE} --quiet") == (0, "", "")
    out = command(f"info {STORE}")[1]
    for text in ('{"timing": {"stimulus": 300}}', "(500, 3) float32", "decision", "coh", "complete"):
        assert text in out
    assert command(f"verify {STORE}")[:2] == (0, f"{STORE} is intact: 100 trials.\n")
    (tmp_path / STORE / "gt/c.0").unlink()
    status, _, err = command(f"verify {STORE}")
    assert status == 2 and "gt/c.0 is missing" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("generate GoNogo", "--trials"),
        ("generate GoNogo --trials 1.5", "whole number"),
        ("generate GoNogo --trials 1e18", "the disk has room for"),
        ("generate GoNogo --trials 5 --worker 2", "Did you mean --workers?"),
        ("info absent", "no store at absent"),
        ("verify .", "not a store"),
    ],
)
def test_an_error_is_one_line(command, words, message):
    status, _, err = command(words)
    assert status == 2 and err.count("\n") == 1 and message in err


def test_workers_write_the_same_files(command, tmp_path):
    pytest.importorskip("distributed")
    words = "generate GoNogo --trials 40_000 --quiet"
    command(f"{words} --out alone")
    result = run(f"{words} --out shared --workers 2", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert files_of(tmp_path / "shared") == files_of(tmp_path / "alone")


@pytest.mark.parametrize(("absent", "extra"), [("zarr", "zarr"), ("distributed", "dask")])
def test_a_missing_extra_is_named(tmp_path, absent, extra):
    code = (
        f"import sys; sys.modules[{absent!r}] = None; from neurogym_fast._cli import main; sys.exit(main())"
    )
    words = [*GENERATE.split(), "--workers", "2"]
    result = subprocess.run(
        [sys.executable, "-c", code, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 2 and f'pip install "neurogym_fast[{extra}]"' in result.stderr


def test_a_tasks_own_signature_settles_its_values_and_its_store_has_a_name_for_windows(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from neurogym.envs.native.gonogo import GoNogo\n"
        "class Base(GoNogo):\n    def __init__(self, mode='auto', abort=True):\n        super().__init__()\n"
        "class Aux(Base):\n    def __init__(self, label: str, **more):\n        super().__init__(**more)\n"
    )
    result = run("generate mine.py:Aux --trials 2 -q mode=off abort=n label=1.10", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    arguments = ngym.open_dataset(tmp_path / "Aux_.zarr").metadata["arguments"]
    assert arguments == {"mode": "off", "abort": False, "label": "1.10"}
