import ast
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import neurogym_fast

PACKAGE = Path(neurogym_fast.__file__).parent

# Lowest first. A module belongs to the layer that names its longest prefix, and imports none above it.
LAYERS = [
    ["_engine", "_lazy", "_legacy"],
    ["core", "step_rules", "_legacy.period_env", "_legacy.gym_wrappers"],
    ["utils.spaces", "utils.scheduler", "utils.ngym_random", "utils.tasktools"],
    ["_batch"],
    ["envs", "wrappers", "_legacy.tasks"],
    ["utils", "trials", "vector", "config", "_legacy.info", "wrappers.monitor", "wrappers._monitor"],
    ["_cli", "__main__", "store", "torch"],
]
LEVELS = {prefix: level for level, prefixes in enumerate(LAYERS) for prefix in prefixes}


def level(module):
    return LEVELS.get(max(filter(module.startswith, LEVELS), key=len, default=None))


def imports_of(path):
    """Yield what a file imports from the package as it loads, as names below `neurogym_fast`."""
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".py":
        yield from re.findall(r"^(?:from|c?import) (?:neurogym_fast\.|\.\.)([\w.]+)", text, re.MULTILINE)
        return
    for node in ast.parse(text).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [base + alias.name for alias in node.names]
            yield from (name.partition(".")[2] for name in names if name.startswith("neurogym_fast."))


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_imports_point_down_the_layers():
    upward = []
    for path in PACKAGE.rglob("*"):
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        if path.suffix in (".py", ".pyx", ".pxd") and module != "__init__":
            assert level(module) is not None, f"{module} needs a place in LAYERS"
            upward += [(module, name) for name in imports_of(path) if (level(name) or 0) > level(module)]
    assert upward == []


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
