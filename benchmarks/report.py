"""The Markdown table and the plot."""

import os
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

TABLE, PLOT = "benchmark-results.md", "benchmark-results.png"
NOT_INSTALLED = {"error": "the library did not install"}


def figures(target, results):
    """Return the figure of each case that has one, and the errors on our side and on the other."""
    found, ours_failed, other_failed = {}, {}, {}
    for case in target.cases:
        ours = results[case.ours]
        other = results.get(case.other, NOT_INSTALLED) if case.other else {}
        if "error" in ours:
            ours_failed[case.name] = ours["error"]
        elif "error" in other:
            other_failed[case.name] = other["error"]
        elif not case.other:
            found[case.name] = ours[target.field]
        else:
            speedup = max(other["value"], 1e-12) / max(ours["value"], 1e-12)
            found[case.name] = 1 / speedup if target.at_most else speedup
    return found, ours_failed, other_failed


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def text(value):
    return " ".join(str(value).split()).replace("|", "\\|")


def summary_line(target, results):
    found, ours_failed, other_failed = figures(target, results)
    unit = "×" if target.cases[0].other else target.unit
    bound = f"≥ {target.at_least}" if target.at_least else f"≤ {target.at_most}" if target.at_most else ""
    title, figure, verdict = target.title, "", "not measured"
    if found:
        worst = (max if target.at_most else min)(found, key=found.get)
        value = geometric_mean(found.values()) if target.summary == "mean" else found[worst]
        figure = number(value) + unit
        if len(found) > 1:
            kind = "geometric mean" if target.summary == "mean" else "worst"
            title += f", {kind} of {len(found)}"
            figure += f" ({worst})" if kind == "worst" else ""
        met = value <= target.at_most if target.at_most else value >= (target.at_least or 0)
        verdict = "**missed**" if not met else "met" if bound else ""
    if ours_failed:
        verdict = f"**missed**: {len(ours_failed)} failed"
    if found and other_failed:
        verdict += f" (without {len(other_failed)} that the peer cannot run)"
    return f"| {title} | {figure} | {bound and bound + unit} | {verdict} |"


def details(target, results):
    found, ours_failed, other_failed = figures(target, results)
    is_memory = target.cases[0].ours.workload.endswith("memory")
    scale, unit = (1, "MB") if is_memory else (1e9, "ns")
    lines = [f"### {target.title}", "", f"| Case | Here, {unit} | Other, {unit} | Ratio | Engine |"]
    lines += ["|---|--:|--:|--:|---|"]
    for case in target.cases:
        if case.name in found:
            ours, other = (number(results[m]["value"] * scale) for m in (case.ours, case.other))
            engine = results[case.ours].get("engine") or ""
            lines += [f"| {case.name} | {ours} | {other} | {number(found[case.name])} | {engine} |"]
    lines += [f"| {name} | {text(error)} | | | |" for name, error in ours_failed.items()]
    lines += [f"| {name} | | {text(error)} | | |" for name, error in other_failed.items()]
    return [*lines, ""]


def plot(path, targets, results):
    rows = {target.label: list(figures(target, results)[0].values()) for target in targets if target.label}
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


def write(folder: Path, targets, results, machine, scope):
    """Write both files, and return the table of targets."""
    table = ["| Measure | Result | Target | |", "|---|---|---|---|"]
    table += [summary_line(target, results) for target in targets]
    pairs = [{(case.ours, case.other) for case in target.cases} for target in targets]
    detailed = [
        target
        for i, target in enumerate(targets)
        if target.cases[0].other
        and pairs[i] not in pairs[:i]
        and not any(pairs[i] < other for other in pairs)
    ]
    processor = machine.get("cpu", {}).get("brand_raw", machine["machine"])
    lines = [
        "# Benchmark results",
        "",
        f"Written by `python benchmarks/run.py` on {processor} ({os.cpu_count()} cores),",
        f"{machine['system']}, Python {machine['python_version']}.",
        "Ratios are to NeuroGym 2.3.1 in the same run, on one thread, unless a row says otherwise.",
        f"Batches are timed over at least {scope.seconds:g} s, with refills and",
        "planning included." + (" **This is a smoke run: its figures mean nothing.**" if scope.smoke else ""),
        "",
        *table,
        "",
        f"![Ratios for each task]({PLOT})",
        "",
        "## Each task",
        "",
        "Times are per step for a Dataset or a vector env, per trial for whole trials, and else per call.",
        "",
        *(line for target in detailed for line in details(target, results)),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TABLE).write_text("\n".join(lines), encoding="utf-8")
    plot(folder / PLOT, targets, results)
    return "\n".join(table)
