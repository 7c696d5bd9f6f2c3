"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from neurogym_fast import __version__
from neurogym_fast._cli import store_commands, task_commands
from neurogym_fast._cli.values import task_arguments, whole_number

_TASK = "an id such as PerceptualDecisionMaking, a collection such as yang19, or file.py:Class"
_ARGUMENTS = "The task's arguments follow TASK: dt=20 timing.delay=500 cohs=0,6.4,12.8"
_COUNT, _NATURAL = whole_number(1), whole_number(0)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def parse(words: list[str]) -> argparse.Namespace:
    """Return the options, with the command as `run` and the task's keywords as `arguments`."""
    parser = _Parser(prog="neurogym-fast", description="Cognitive tasks for training networks.")
    parser.add_argument("--version", action="version", version=f"neurogym-fast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, run: Callable[[argparse.Namespace], int | None], takes_task: bool = True
    ) -> argparse.ArgumentParser:
        epilog = _ARGUMENTS if takes_task else None
        sub = commands.add_parser(
            name, help=run.__doc__, description=run.__doc__, epilog=epilog, allow_abbrev=False
        )
        sub.set_defaults(run=run, parser=sub)
        if takes_task:
            sub.add_argument("task", metavar="TASK", help=_TASK)
        sub.add_argument("--traceback", action="store_true", help="show Python's traceback for an error")
        return sub

    sub = command("generate", store_commands.generate)
    sub.add_argument("--trials", type=_COUNT, required=True, metavar="N", help="how many, such as 1e6")
    sub.add_argument("--out", "-o", metavar="STORE", help="default: the task's name, with .zarr")
    sub.add_argument("--seed", type=_NATURAL, default=0, metavar="N", help="default 0")
    sub.add_argument("--overwrite", action="store_true", help="start afresh, in place of any store there")
    sub.add_argument("--threads", type=_COUNT, metavar="N", help="default: all cores, or 1 in each worker")
    cluster = sub.add_mutually_exclusive_group()
    cluster.add_argument("--workers", type=_COUNT, metavar="N", help="start a local Dask cluster")
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="use an existing Dask cluster")
    sub.add_argument("--quiet", "-q", action="store_true", help="print only warnings and errors")

    for name, run in [("info", store_commands.info), ("verify", store_commands.verify)]:
        command(name, run, takes_task=False).add_argument("store", metavar="STORE", help="a store's folder")

    sub = command("batches", task_commands.batches)
    sub.add_argument("--batch-size", type=_COUNT, default=64, metavar="N", help="columns (default 64)")
    sub.add_argument("--seq-len", type=_COUNT, default=100, metavar="N", help="steps (default 100)")
    sub.add_argument("--batches", type=_COUNT, metavar="N", help="how many (default: one second's worth)")
    sub.add_argument("--seed", type=_NATURAL, default=0, metavar="N", help="default 0")
    sub.add_argument("--threads", type=_COUNT, metavar="N", help="default: all cores, for large batches")

    sub = command("list", task_commands.list_tasks, takes_task=False)
    sub.add_argument("collection", nargs="?", metavar="COLLECTION", help="only this collection's tasks")
    sub.add_argument("--tag", help="only the tasks with this tag")

    sub = command("plot", task_commands.plot)
    sub.add_argument("--out", "-o", metavar="FILE", help="default: the task's name, with .png")
    sub.add_argument("--trials", type=_COUNT, default=3, metavar="N", help="default 3")
    sub.add_argument("--steps", type=_COUNT, metavar="N", help="play this many steps instead")
    sub.add_argument("--play-correct", action="store_true", help="take the right actions, not random ones")
    sub.add_argument("--time-unit", choices=["steps", "ms"], default="steps", help="default steps")
    sub.add_argument("--seed", type=_NATURAL, default=0, metavar="N", help="default 0")

    sub = command("check", task_commands.check)
    sub.add_argument("--trials", type=_COUNT, default=2000, metavar="N", help="default 2000")
    sub.add_argument("--seed", type=_NATURAL, default=0, metavar="N", help="default 0")
    lists: dict[str, Any] = {"action": "extend", "type": lambda text: text.split(","), "default": []}
    sub.add_argument("--latent", metavar="KEYS", help="conditions that the inputs hide on purpose", **lists)
    sub.add_argument("--ignore", metavar="KINDS", help="kinds of finding that are meant", **lists)

    sub = command("explain", task_commands.explain)
    sub.add_argument("--trials", type=_COUNT, default=5000, metavar="N", help="at least (default 5000)")
    sub.add_argument("--steps", action="store_true", help="look only at the steps of a vector env")
    sub.add_argument("--ir", action="store_true", help="print the compiled program too")
    sub.add_argument("--seed", type=_NATURAL, default=0, metavar="N", help="default 0")

    options, rest = parser.parse_known_args(words or ["--help"])
    if "task" in options:
        parameters = task_commands.parameters_of(options.task) if rest else {}
        options.arguments = task_arguments(rest, options.parser._option_string_actions, parameters)
    elif rest:
        options.parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options
