"""A Griffe extension for compiled code. It reads the constructors of step rules from their stub."""

from pathlib import Path
from typing import Any

import griffe

from neurogym_fast._task import rules, stepping, trial

STUB = Path(rules.__file__).with_name("rules.pyi")


class StubConstructors(griffe.Extension):
    def __init__(self) -> None:
        # Griffe would follow `__wrapped__`, which is there for `inspect.getsource`, away from the docstrings.
        for method in (vars(trial.TrialBase) | vars(stepping.SteppingBase)).values():
            getattr(method, "__dict__", {}).pop("__wrapped__", None)

    def on_class_members(self, *, node: Any, cls: griffe.Class, **kwargs: Any) -> None:
        if cls.module.path != rules.__name__:
            return
        stub = griffe.visit("rules", STUB, STUB.read_text(encoding="utf-8")).classes
        bases = [stub[base.__name__] for base in node.obj.__mro__ if base.__name__ in stub]
        found = [base["__init__"] for base in bases if "__init__" in base.members]
        cls.set_member("__init__", found[0] if found else griffe.Function("__init__"))
