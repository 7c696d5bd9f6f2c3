"""Opens pickles of version 1, which name private modules and classes that have moved since."""

from importlib import import_module
from typing import Any

# For each former module, where its names live now.
MOVED = {
    "_engine": None,
    "_engine.buffers": "_runtime.buffers",
    "_engine.copying": "_base.copying",
    "_engine.errors": "_base.errors",
    "_engine.general": "_task.helpers",
    "_engine.pickling": "_base.pickling",
    "_engine.rng": "_random.random_state",
    "_engine.rules": "_task.rules",
    "_engine.stepping": "_task.stepping",
    "_engine.stream": "_random.keyed_stream",
    "_engine.trial": "_task.trial",
    "_batch.columns": "_legacy.executors",
    "_batch.described": "_legacy.executors",
    "_batch.edits": "_datasets.handed_out",
    "_batch.engine": "_legacy.executors",
    "_batch.generator": "_random.stand_ins",
    "_batch.outside": "_legacy.executors",
    "_batch.settings": "_legacy.executors",
    "_batch.state": "_compiler.state",
    "_batch.template": "_template.template",
    "_batch.threads": "_base.forks",
    "_batch.verdicts": "_datasets.trial_fit",
    "_batch.whole": "_legacy.executors",
    "trials._batch": "_datasets.trial_batch",
    "trials._conditions": "_datasets.conditions",
    "trials._dataset": "_datasets.trial_dataset",
    "trials._details": "_datasets.step_details",
    "trials._multitask": "_datasets.resolver",
    "trials._packed": "_datasets.packed",
    "trials._sampling": "_datasets.sampling",
    "trials._settable": "_datasets.settable",
    "trials._source": "_datasets.trial_source",
}


class FormerModules:
    """An import hook that makes a stand-in for each former module."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        from importlib.machinery import ModuleSpec

        former = name.removeprefix("neurogym_fast.")
        if former == name or former not in MOVED:
            return None
        return ModuleSpec(name, self, loader_state=former, is_package=MOVED[former] is None)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        if present := MOVED[module.__spec__.loader_state]:
            names = vars(import_module(f"neurogym_fast.{present}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})
