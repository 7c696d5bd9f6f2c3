"""Every code block of the README and the manual runs, page by page, in an empty folder."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import pytest

import neurogym_fast as ngym

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
EXTRAS = {
    "README.md": ["zarr"],
    "cli.md": ["zarr"],
    "storage.md": ["zarr", "distributed", "xarray", "pandas"],
    "examples.md": ["torch"],
    "training.md": ["torch", "torchdata", "jax"],
    "analysis.md": ["pandas", "xarray"],
    "monitor.md": ["sb3_contrib"],
    "reinforcement-learning.md": ["stable_baselines3"],
}

# What readers have of their own. SLURM is played by a cluster on the loopback interface.
FILES = {
    "my_task.py": BLOCK.search((ROOT / "docs" / "writing-a-task.md").read_text(encoding="utf-8"))[2],
    "some_task_library.py": "import neurogym\nassert neurogym.make.__module__.startswith('neurogym_fast')",
    "dask_jobqueue.py": """
from distributed import LocalCluster

class SLURMCluster(LocalCluster):
    def __init__(self, cores, processes, memory, walltime):
        super().__init__(
            n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )

    def scale(self, jobs):
        super().scale(jobs)
""",
}
SMALLER = {'"/scratch/yang19.zarr", 100_000_000': '"cluster.zarr", 1000'}


def skip_without(modules):
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        pytest.skip(f"needs {', '.join(missing)}")


def run(command, folder, statuses=(0,)):
    env = os.environ | {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    done = subprocess.run([sys.executable, *command], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode in statuses, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_shell(line, folder):
    """Run a command in this environment. Of those that install or take minutes, check the arguments."""
    program, *words = shlex.split(line.replace(".venv/bin/", ""), comments=True)
    match [program, *words]:
        case ["neurogym-fast", *_]:
            run(["-m", "neurogym_fast", *words], folder)
        case ["pip", "install", *_, target]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.fullmatch(r"\.\[(.*)\]", target)[1].split(",")) <= extras.keys()
        case ["python3", "-m", "venv", _]:
            run([*words, "--without-pip"], folder)
        case ["python", "-m", "pytest", *_]:
            run([*words, "--collect-only", __file__], ROOT)
        case ["python", script, *_] if script.startswith("benchmarks/"):
            run([*words, "--help"], ROOT)
        case ["python", script, *_] if script.startswith("examples/"):
            assert f'run("{Path(script).stem}"' in Path(__file__).with_name("test_examples.py").read_text()
        case ["mkdocs", "build"]:
            assert (ROOT / "mkdocs.yml").exists()  # test_the_manual_builds_and_shows_every_task runs it
        case _:
            pytest.fail(f"No test runs {line!r}.")


def settings_of(config):
    found = config.model_dump()
    sizes = {name: font.get_size() for name, font in found["plot"].pop("font").items()}
    return found | {"config_file": None, "local_dir": found["local_dir"].name, "sizes": sizes}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path):
    skip_without(EXTRAS.get(page.name, []))
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    script = ""
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            script += code
        elif language == "sh":
            for line in re.split(r"\n| && ", code.strip()):
                run_shell(line, tmp_path)
        elif language == "console":  # a command about the page's own code, and what it prints
            command, printed = code.removeprefix("$ neurogym-fast ").split("\n", 1)
            (tmp_path / "mine.py").write_text(script)
            found = run(["-m", "neurogym_fast", *shlex.split(command)], tmp_path, (0, 1))
            assert found.replace(f"{tmp_path.resolve()}{os.sep}", "") == printed
        else:
            assert language == "toml"
            (tmp_path / "config.toml").write_text(code)
            with warnings.catch_warnings(action="error"):
                assert settings_of(ngym.Config(tmp_path / "config.toml")) == settings_of(ngym.Config())
    for large, small in SMALLER.items():
        script = script.replace(large, small)
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    run(["page.py"], tmp_path)


def test_the_manual_builds_and_shows_every_task(tmp_path):
    skip_without(["mkdocs", "torch", "zarr", "stable_baselines3"])
    run(["-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path], ROOT)
    tasks = ngym.all_envs(psychopy=True, contrib=True, collections=True)
    assert sorted(picture.stem for picture in (tmp_path / "gallery").iterdir()) == tasks
    reference = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert "Add fresh normal noise" in reference  # from a compiled method


def test_the_citation_names_this_version():
    assert f"\nversion: {ngym.__version__}\n" in (ROOT / "CITATION.cff").read_text()
