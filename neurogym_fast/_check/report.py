"""What a check has found, as data and as text."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

KINDS = (
    "empty-period",
    "bad-input",
    "bad-label",
    "unpaid-label",
    "wrong-score",
    "unbalanced-labels",
    "ambiguous-inputs",
    "unseeded-draw",
)


@dataclass(frozen=True)
class Finding:
    """Something in a task that would spoil a result.

    Attributes:
        kind: Its short name, such as "empty-period".
        message: What is wrong, and what to do.
        trial: The number of an example trial, from 0.
        source: The run of trials in which that number counts.
        conditions: The example's dict.
    """

    kind: str
    message: str
    trial: int
    source: str
    conditions: dict[Any, Any]

    def __str__(self) -> str:
        shown = ", ".join(f"{key}={brief(value)}" for key, value in self.conditions.items())
        example = f"Example: trial {self.trial} of {self.source}{': ' if shown else ''}{shown}"
        return f"{_wrapped(f'{self.kind}: {self.message}')}\n{_wrapped(example, '  ')}"


@dataclass(repr=False)
class Report:
    """The result of `check_task`. Print it to read it. It is true if there are no findings.

    Attributes:
        task: The task's name.
        findings: What would spoil a result.
        notes: What could not be checked, and what looks like a fault but is usual.
    """

    task: str
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        count = len(self.findings)
        head = f"{self.task}: {count or 'no'} finding{'' if count == 1 else 's'}."
        return "\n".join(
            [head, *map(str, self.findings), *(_wrapped(f"note: {note}") for note in self.notes)]
        )


class Tally:
    """Counts the trials that have each fault, and keeps the first as its example."""

    def __init__(self) -> None:
        self._first: dict[Any, tuple[str, str, Any]] = {}
        self._faulty: Counter[Any] = Counter()
        self._tried: Counter[Any] = Counter()

    def add(self, trial: Any, faults: Any) -> None:
        """Note a played trial and its faults, each as (kind, what sets it apart from others, message)."""
        self._tried[trial.source, trial.title] += 1
        for key, message in {(kind, which, trial.title): text for kind, which, text in faults}.items():
            if self._first.setdefault(key, (trial.source, message, trial))[0] == trial.source:
                self._faulty[key] += 1

    def findings(self) -> list[Finding]:
        found = []
        for key, (source, message, trial) in self._first.items():
            share = f"This holds in {self._faulty[key]:,} of {self._tried[source, trial.title]:,} trials."
            text = titled(trial.title, f"{message} {share}")
            found.append(Finding(key[0], text, trial.number, source, trial.conditions))
        return found


def titled(title: str, message: str) -> str:
    """Begin a message with the name of the task in a collection that it is about."""
    return f"({title}) {message}" if title else message


def brief(value: Any) -> str:
    """Return a value in a few characters."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.4g}"
    text = f"[{', '.join(map(brief, value[:20]))}]" if isinstance(value, list) else repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False)
