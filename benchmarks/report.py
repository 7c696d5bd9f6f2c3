"""The report: a short page with its plot, and a CSV file with every target and every task's figures."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

PAGE, CSV, PLOT = (f"benchmark-results.{suffix}" for suffix in ("md", "csv", "png"))
COLUMNS = [
    *("row", "measure", "case", "result", "unit", "target", "verdict"),
    *("here", "other", "measured_in", "engine", "note"),
]
NOT_INSTALLED = {"error": "the library did not install"}


@dataclass
class Outcome:
    """What was found for one case. Without a `figure`, one of the errors says why."""

    name: str
    figure: float | None = None
    here: float | None = None  # the two sides of a ratio, in `measured_in`
    other: float | None = None
    measured_in: str = ""
    engine: str = ""
    our_error: str = ""
    other_error: str = ""


def outcome_of(target, case, results):
    ours = results[case.ours]
    other = results.get(case.other, NOT_INSTALLED) if case.other else {}
    if "error" in ours:
        return Outcome(case.name, our_error=ours["error"])
    if "error" in other:
        return Outcome(case.name, other_error=other["error"])
    if not case.other:
        return Outcome(case.name, ours[target.field])
    speedup = max(other["value"], 1e-12) / max(ours["value"], 1e-12)
    scale, unit = (1, "MB") if case.ours.workload.endswith("memory") else (1e9, "ns")
    figure = 1 / speedup if target.at_most else speedup
    sides = ours["value"] * scale, other["value"] * scale
    return Outcome(case.name, figure, *sides, unit, ours.get("engine") or "")


class Score:
    """A target, and how its cases did against it.

    Attributes:
        row: The name under which `run.py --row` measures it.
        value: The summary of the cases' figures, or None if no case has one.
        basis: Which cases that is of, such as "worst of 47".
    """

    def __init__(self, row, target, outcomes):
        self.row, self.target, self.outcomes = row, target, outcomes
        self.unit = "×" if target.cases[0].other else target.unit
        self.bound = f"≥ {target.at_least}" if target.at_least else ""
        self.bound += f"≤ {target.at_most}" if target.at_most else ""
        self.figures = {each.name: each.figure for each in outcomes if each.figure is not None}
        self.value, self.basis, self.verdict, notes = None, "", "not measured", []
        if self.figures:
            worst = (max if target.at_most else min)(self.figures, key=self.figures.get)
            is_mean = target.summary == "mean"
            self.value = geometric_mean(self.figures.values()) if is_mean else self.figures[worst]
            if len(self.figures) > 1:
                self.basis = f"{'geometric mean' if is_mean else 'worst'} of {len(self.figures)}"
                notes += [] if is_mean else [worst]
            met = self.value <= target.at_most if target.at_most else self.value >= (target.at_least or 0)
            self.verdict = "missed" if not met else "met" if self.bound else ""
        self.failed = sum(bool(each.our_error) for each in outcomes)
        if self.failed:
            self.verdict = "missed"
            notes += [f"{self.failed} failed"]
        if left_out := sum(bool(each.other_error) for each in outcomes):
            notes += [f"without {left_out} that the peer cannot run"]
        self.note = "; ".join(notes)

    @property
    def title(self):
        return ", ".join(filter(None, [self.target.title, self.basis]))

    @property
    def result(self):
        parts = [] if self.value is None else [number(self.value) + self.unit]
        return ", ".join(parts + ([f"{self.failed} failed"] if self.failed else [])) or "not measured"


def number(value, separator=","):
    return "" if value is None else f"{value:{separator}.0f}" if value >= 100 else f"{value:.3g}"


def table(rows):
    """Return Markdown for `{title: [(setting, score), ...]}`. The settings of one title share its line."""
    lines = ["| Measure | Result | Target | Verdict |", "|---|---|---|---|"]
    for title, entries in rows.items():
        results = []
        for setting, score in entries:
            result = f"**{score.result}**" if score.verdict == "missed" else score.result
            results.append(f"{result} ({setting})" if setting else result)
        bounds = dict.fromkeys(score.bound + score.unit for _, score in entries if score.bound)
        verdicts = {score.verdict for _, score in entries}
        verdict = "**missed**" if "missed" in verdicts else max(verdicts)  # "not measured" wins over "met"
        lines.append(f"| {title} | {', '.join(results)} | {', '.join(bounds)} | {verdict} |")
    return "\n".join(lines)


def page(scores, machine, scope):
    rows = {}
    for score in scores:
        if score.target.headline:
            rows.setdefault(score.target.headline, []).append((score.target.setting, score))
    for score in scores:
        if score.verdict == "missed" and not score.target.headline:
            rows[score.title] = [("", score)]
    verdicts = [score.verdict for score in scores if score.bound]
    processor = machine.get("cpu", {}).get("brand_raw", machine["machine"])
    warning = "**This is a smoke run: its figures mean nothing.**\n\n" if scope.smoke else ""
    return f"""\
# Benchmark results

{warning}Unless its row says otherwise, a figure tells how many times as fast neurogym_fast is as
NeuroGym 2.3.1 on one thread, and a figure for several tasks is their geometric mean. Tasks that NeuroGym
cannot run are left out. [Performance](performance.md) explains the method.

{table(rows)}

The benchmarks have {len(verdicts)} targets, of which {verdicts.count("met")} are met. \
Every missed one is in this table, in bold.
[{CSV}]({CSV}) has all targets, further measurements and the figures of each task.

![Ratios for each task]({PLOT})

Written by `python benchmarks/run.py` on {processor} ({os.cpu_count()} cores), {machine["system"]}, \
Python {machine["python_version"]}.
Batches are timed over at least {scope.seconds:g} s.
"""


def csv_lines(scores):
    """Yield a line for each target, and one for each of its cases unless another target lists them."""
    cases = [{(case.ours, case.other) for case in score.target.cases} for score in scores]
    for i, score in enumerate(scores):
        shared = {"row": score.row, "measure": score.target.title, "unit": score.unit.strip()}
        yield shared | {
            "case": score.basis or "all",
            "result": number(score.value, ""),
            "target": score.bound,
            "verdict": score.verdict,
            "note": score.note,
        }
        is_listed = cases[i] in cases[:i] or any(cases[i] < others for others in cases)
        for each in score.outcomes:
            if not is_listed and score.target.cases[0].other or each.our_error:
                error = each.our_error and f"here: {each.our_error}"
                error = error or each.other_error and f"other: {each.other_error}"
                yield shared | {
                    "case": each.name,
                    "result": number(each.figure, ""),
                    "here": number(each.here, ""),
                    "other": number(each.other, ""),
                    "measured_in": each.measured_in,
                    "engine": each.engine,
                    "note": " ".join(error.split()),
                }


def plot(path, scores):
    rows = {score.target.label: list(score.figures.values()) for score in scores if score.target.label}
    means = {label: geometric_mean(values) for label, values in rows.items() if values}
    labels = sorted(means, key=means.get)
    figure = Figure(figsize=(8, 1 + 0.28 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for row, label in enumerate(labels):
        axes.plot(rows[label], [row] * len(rows[label]), "o", color="C0", alpha=0.3, mew=0, label="one task")
        axes.plot([means[label]], [row], "|", color="black", markersize=14, mew=2.5, label="geometric mean")
        axes.text(1.01, row, f"{number(means[label])}×", va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xscale="log", xlabel="times as fast as NeuroGym 2.3.1, on one thread")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(handles=axes.lines[:2], loc="lower right", fontsize=8)
    figure.savefig(path, dpi=110)


def published(folder, rows):
    """Return the Outcome that a folder's CSV file has for each pair of measurements in these rows."""
    with (folder / CSV).open(encoding="utf-8-sig", newline="") as file:
        lines = {(line["measure"], line["case"]): line for line in csv.DictReader(file)}
    found = {}
    for target in (target for targets in rows.values() for target in targets):
        for case in target.cases:
            if line := lines.get((target.title, case.name if case.other else "all")):
                figures = [float(line[key]) if line[key] else None for key in ("result", "here", "other")]
                side, _, error = line["note"].partition(": ")
                errors = [error if side == each else "" for each in ("here", "other")]
                outcome = Outcome(case.name, *figures, line["measured_in"], line["engine"], *errors)
                found[case.ours, case.other, target.field] = outcome
    return found


def scores_of(rows, results, earlier=None):
    """Return a Score for each target of `{row name: targets}` that has cases. `earlier` fills the gaps."""

    def outcome(target, case):
        if earlier is None or {case.ours, case.other} - {None} <= results.keys():
            return outcome_of(target, case, results)
        return earlier.get((case.ours, case.other, target.field), Outcome(case.name))

    return [
        Score(row, target, [outcome(target, case) for case in target.cases])
        for row, targets in rows.items()
        for target in targets
        if target.cases
    ]


def write(folder: Path, scores, machine, scope):
    """Write the page, the CSV file and the plot, and return a table of all targets."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PAGE).write_text(page(scores, machine, scope), encoding="utf-8")
    with (folder / CSV).open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark for ×
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(csv_lines(scores))
    plot(folder / PLOT, scores)
    rows = {}
    for score in scores:
        rows.setdefault(score.title, []).append((score.note, score))
    return table(rows)
