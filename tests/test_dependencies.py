"""pyproject.toml declares every library that the project imports."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest

import neurogym_fast

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = SETTINGS["project"]
EXTRAS = PROJECT["optional-dependencies"]
DISTRIBUTIONS = {"pil": "pillow", "griffe": "griffelib"}  # where the name is not the module's
PEERS = {"neurogym", "braintools", "brainstate", "brainunit", "jax", "gymnax"}  # each in its own environment
ALIASES = {"neurogym", "gym"}  # which `install_as_neurogym` provides


def libraries_in(folder):
    """Return what the files below a folder import, inside functions too."""
    found = set()
    for path in folder.rglob("*"):
        if ".peers" in path.parts:
            continue
        if path.suffix in (".pyx", ".pxd"):
            text = path.read_text(encoding="utf-8")
            found |= set(re.findall(r"^\s*(?:import|from(?= \S+ import )) (\w+)", text, re.M))
        elif path.suffix in (".py", ".pyi"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    found |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    found.add(node.module.partition(".")[0])
    names = {name.lower() for name in found - sys.stdlib_module_names - {"neurogym_fast"}}
    return {DISTRIBUTIONS.get(name, name) for name in names}


def provided_by(requirements):
    names = set()
    for requirement in requirements:
        name, *extras = re.findall(r"[\w-]+", re.split("[<>=;]", requirement)[0])
        if name == "neurogym_fast":
            names |= provided_by(each for extra in extras for each in EXTRAS[extra])
        else:
            names |= {each.replace("-", "_") for each in (name, *extras)}
    return names


def test_the_package_imports_exactly_what_it_declares():
    declared = provided_by([*PROJECT["dependencies"], "neurogym_fast[torch,jax,pandas,xarray,zarr,dask,sb3]"])
    assert libraries_in(Path(neurogym_fast.__file__).parent) == declared


@pytest.mark.parametrize(
    ("folder", "extras", "others"),
    [
        ("tests", "test,interop,docs,torch,jax,pandas,xarray,dask,sb3", ALIASES),
        ("benchmarks", "bench", PEERS),
        ("examples", "torch,jax,sb3", set()),
        ("docs", "docs", set()),
    ],
)
def test_scripts_import_only_what_their_extras_declare(folder, extras, others):
    scripts = [path for each in ("tests", "benchmarks", "examples") for path in (ROOT / each).rglob("*.py")]
    ours = {name for path in scripts if ".peers" not in path.parts for name in (path.stem, path.parent.name)}
    declared = provided_by([*PROJECT["dependencies"], f"neurogym_fast[{extras}]"])
    assert libraries_in(ROOT / folder) - ours - others - declared == set()


def test_each_supported_python_gets_a_wheel():
    versions = re.findall(r"Python :: 3\.(\d+)", " ".join(PROJECT["classifiers"]))
    assert SETTINGS["tool"]["cibuildwheel"]["build"] == [f"cp3{minor}-*" for minor in versions]
    assert PROJECT["requires-python"] == f">=3.{versions[0]}"
