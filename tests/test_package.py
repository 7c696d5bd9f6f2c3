import ast
import re
import shutil
import subprocess
import sys
import tomllib
from fnmatch import fnmatchcase
from importlib.util import resolve_name
from pathlib import Path

import pytest

import neurogym_fast

PACKAGE = Path(neurogym_fast.__file__).parent

# Lowest first. A module is on the layer that names the longest part of its path, and imports none above it.
LAYERS = [
    ["_base", "_kernels", "__version__"],
    ["_random"],
    ["_task", "core", "step_rules"],
    # Users copy task files, so what those import has a public path, although it is needed this low.
    ["utils.ngym_random", "utils.scheduler", "utils.spaces", "utils.tasktools"],
    ["_runtime"],
    ["_template"],
    ["_compiler"],
    ["_batch"],
    ["envs", "wrappers"],
    ["_datasets", "vector", "_curriculum"],
    # Monitor has NeuroGym's path, but it reads a config and draws plots.
    ["utils", "trials", "config", "_legacy", "wrappers.monitor", "wrappers._monitor_*"],
    ["analysis"],
    ["_check"],
    ["_cli", "store", "torch", "_torch", "jax", "_jax", "__init__", "__main__"],
]
# Each of these only names a higher module, which is loaded when a user asks for what is in it.
NAMED_FROM_BELOW = {
    ("wrappers.__init__", "wrappers.monitor"),  # `from neurogym_fast.wrappers import Monitor`
    ("envs._catalog", "_legacy.tasks"),  # the entry point of an older task, by which pickles know it too
    ("envs._vector_specs", "vector._entry"),  # the entry point that `gymnasium.make_vec` loads
}
SOURCES = (".py", ".pyi", ".pyx", ".pxd", ".pxi")
STATEMENT = re.compile(r"(?:^|[:;])[ \t]*(?:from +([\w.]+) +)?c?import +(\([^)]*\)|(?:\\\n|[^\n;])+)", re.M)
# `f"neurogym_fast.{name}"` takes the name from a table, such as those that ENTRY_POINT finds.
LOADER = re.compile(r"""(?:import_module|__import__)\(\s*f?["'](?!neurogym_fast\.\{)([\w.]+)""")
ENTRY_POINT = re.compile(r"""["'](?:neurogym_fast\.)?([a-z_][\w.]*):[\w{"']""")  # also in lazy tables


def level(module):
    """Return the number of a module's layer, or None if it has none."""
    places = [
        (len(place), number)
        for number, layer in enumerate(LAYERS)
        for place in layer
        if fnmatchcase(f"{module}.", f"{place}.*")
    ]
    return max(places)[1] if places else None


def imports_in(text, folder):
    """Yield what a source file in this subpackage imports or names for loading, as paths in the package."""
    text = re.sub(r"(^|\s)#.*", "", text)
    names = LOADER.findall(text)
    for origin, listed in STATEMENT.findall(text):
        start = origin if origin.endswith(".") or not origin else f"{origin}."
        names += [start + name for name in re.findall(r"(?:^|,)[\s(\\]*([\w.]+|\*)", listed)]
    for name in names:
        top, _, below = resolve_name(name, folder).partition(".")
        if top == "neurogym_fast":
            yield below if level(below) is not None else "__init__"
    yield from (name for name in ENTRY_POINT.findall(text) if level(name) is not None)


def upward_imports(package):
    """Return the pairs of a module and a name that it takes from a higher layer."""
    found = set()
    for path in package.rglob("*"):
        if path.suffix in SOURCES:
            parts = path.relative_to(package).with_suffix("").parts
            module, folder = ".".join(parts), ".".join(["neurogym_fast", *parts[:-1]])
            assert level(module) is not None, f"{module} needs a place in LAYERS"
            names = imports_in(path.read_text(encoding="utf-8"), folder)
            found |= {(module, name) for name in names if level(name) > level(module)}
    return found


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_imports_point_down_the_layers():
    found = {(module, name.removesuffix(".Monitor")) for module, name in upward_imports(PACKAGE)}
    assert found == NAMED_FROM_BELOW


@pytest.mark.parametrize(
    ("suffix", "source", "name"),
    [
        (".py", "import os, neurogym_fast.store as store", "store"),
        (".py", "from neurogym_fast import (\n    _base,  # low\n    store,\n)", "store"),
        (".py", "from neurogym_fast import _base, \\\n    store", "store"),
        (".py", "from neurogym_fast.utils import spaces, plotting", "utils.plotting"),
        (".py", "from neurogym_fast.store import *", "store.*"),
        (".py", "from neurogym_fast import Dataset", "__init__"),
        (".py", "import neurogym_fast", "__init__"),
        (".py", "def late():\n    from neurogym_fast.store import generate", "store.generate"),
        (".py", "if TYPE_CHECKING:\n    from neurogym_fast import store", "store"),
        (".py", "if TYPE_CHECKING: import neurogym_fast.store", "store"),
        (".py", "from . import lower\nfrom .. import store", "store"),
        (".py", "from ..store._reader import StoredDataset", "store._reader.StoredDataset"),
        (".py", 'import_module("neurogym_fast.store")', "store"),
        (".py", 'importlib.import_module("..store", __package__)', "store"),
        (".py", 'lazy_names(__name__, {"generate": "store:generate"})', "store"),
        (".py", 'ENTRY = f"neurogym_fast.vector._entry:{name}"', "vector._entry"),
        (".pyi", "from neurogym_fast._batch.groups import Group", "_batch.groups.Group"),
        (".pyx", "cdef late():\n    from neurogym_fast import store", "store"),
        (".pyx", "cimport neurogym_fast._compiler.guards", "_compiler.guards"),
        (".pxd", "from .._compiler cimport guards", "_compiler.guards"),
    ],
)
def test_an_upward_import_is_found_however_it_is_written(suffix, source, name, tmp_path):
    (tmp_path / "_runtime").mkdir()
    (tmp_path / "_runtime" / f"low{suffix}").write_text(source)
    assert upward_imports(tmp_path) == {("_runtime.low", name)}


def test_a_new_folder_needs_a_layer(tmp_path):
    (tmp_path / "_new").mkdir()
    (tmp_path / "_new" / "part.py").touch()
    with pytest.raises(AssertionError, match=r"_new\.part needs a place"):
        upward_imports(tmp_path)


def test_each_folder_of_tests_mirrors_a_folder_of_the_package():
    tests = Path(__file__).parent
    folders = {path.parent.relative_to(tests) for path in tests.rglob("test_*.py")}
    unmatched = {folder for folder in folders if not (PACKAGE / folder / "__init__.py").exists()}
    assert unmatched == {Path("releases")}  # what earlier releases stored, which concerns every folder


def test_importing_loads_no_heavy_library_and_no_task(tmp_path):
    loaded = python("import sys, neurogym_fast; print(*sys.modules)", tmp_path).stdout.split()
    assert "neurogym_fast.core" in loaded
    unwanted = r"(matplotlib|scipy|torch|zarr)\b|neurogym_fast\.envs\.(native|contrib|psychopy|collections)\."
    assert [name for name in loaded if re.match(unwanted, name)] == []


def test_an_unbuilt_checkout_says_how_to_build_it(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    error = python("import neurogym_fast", tmp_path).stderr
    assert "ImportError" in error and "pip install -e ." in error


def test_every_library_that_the_package_imports_is_declared():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    required = " ".join(sum(project["optional-dependencies"].values(), project["dependencies"]))
    imported = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names <= set(re.findall(r"\w+", required.replace("-", "_")))
