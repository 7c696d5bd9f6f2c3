"""Record NeuroGym's public names and signatures in public_api.json, for tests/test_public_api.py.

Run it from an empty folder, with a Python that has neurogym 2.3.1.
"""

import importlib
import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path
from unittest import mock

FORMAT = 1
OPTIONAL = ("psychopy", "pyglet", "torch", "torch.nn", "torch.utils", "torch.utils.hooks")
BROKEN = {"neurogym.envs.collections.priors"}  # it imports wrappers that NeuroGym no longer has


def parameters(function):
    """Return [name, kind] for each parameter, then [default] if it is plain data or [] if it is not."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        entry = [parameter.name, parameter.kind.name]
        if parameter.default is not parameter.empty:
            try:
                entry.append([json.loads(json.dumps(parameter.default, allow_nan=False))])
            except (TypeError, ValueError):
                entry.append([])
        found.append(entry)
    return found


def is_neurogyms(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "neurogym"


def names_in(module):
    """Return the parameters of each public function, class and method. Other names have None."""
    found = {}
    is_package = hasattr(module, "__path__")
    for name, value in vars(module).items():
        if name.startswith("_") or inspect.ismodule(value) or name == "TYPE_CHECKING":
            continue
        if not (inspect.isfunction(value) or inspect.isclass(value)):
            assigned = re.search(rf"^{name}(: .*)? = ", inspect.getsource(module), re.MULTILINE)
            if (is_package or assigned) and (name.isupper() or is_neurogyms(type(value))):
                found[name] = None
        elif value.__module__ == module.__name__:
            own_init = inspect.isfunction(value) or is_neurogyms(value.__init__)
            found[name] = (
                parameters(value if inspect.isfunction(value) else value.__init__) if own_init else None
            )
            for member, item in vars(value).items() if inspect.isclass(value) else ():
                if not member.startswith("_") and isinstance(item, property):
                    found[f"{name}.{member}"] = None
                elif not member.startswith("_") and inspect.isfunction(getattr(value, member)):
                    found[f"{name}.{member}"] = parameters(getattr(value, member))
        elif (is_package and is_neurogyms(value)) or name in getattr(module, "__all__", ()):
            found[name] = None
    return found


def main():
    import neurogym

    for name in OPTIONAL:
        if name not in sys.modules:
            sys.modules[name] = mock.MagicMock()
    modules = ["neurogym", *(found.name for found in pkgutil.walk_packages(neurogym.__path__, "neurogym."))]
    lines = [
        json.dumps([module.removeprefix("neurogym"), name, found])
        for module in sorted(set(modules) - BROKEN)
        for name, found in sorted(names_in(importlib.import_module(module)).items())
    ]
    header = f'{{"format": {FORMAT}, "neurogym": "{neurogym.__version__}", "names": [\n'
    Path(__file__).with_name("public_api.json").write_text(header + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
