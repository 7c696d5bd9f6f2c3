"""The benchmarks' report, on made-up measurements, and their workloads, which are run but not timed."""

import csv
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MACHINE = {"machine": "Abacus", "system": "Linux", "python_version": "3.11"}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setenv("NGYM_LIBRARY", "neurogym_fast")
    return import_module


def read_csv(folder):
    with (folder / "benchmark-results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def written(script, tmp_path):
    """The lines of the page's table, and those of the CSV file."""
    rows, report = script("rows"), script("report")
    scope, results = rows.Scope((), False, 1.0), {}

    def cases(workload, **times):
        found = scope.against_neurogym(workload, list(times))
        for case in found:
            for measure, time in zip((case.ours, case.other), times[case.name], strict=True):
                results[measure] = {"error": time} if isinstance(time, str) else {"value": time * 1e-9}
        return found

    both = cases("dataset", a=(1, 400), b=(2, 200), c=(1, "ValueError: no,\nnever"))
    targets = [
        rows.Target("Fine", both, 100, summary="mean", label="Fine").on_page("Batches", "fine"),
        rows.Target("Coarse", cases("coarse", a=(1, 50)), 100).on_page("Batches", "coarse"),
        rows.Target("Met, and minor", both, 20),
        rows.Target("Missed, and minor", cases("limit", a=(3, 1), b=(1, 1)), at_most=2),
        rows.Target("Broken", cases("vector", a=(1, 10), b=("KeyError: 1", 1)), 5),
    ]
    report.write(tmp_path, report.scores_of({"some": targets}, results), MACHINE, scope)
    assert (tmp_path / "benchmark-results.png").exists()
    page = (tmp_path / "benchmark-results.md").read_text(encoding="utf-8")
    assert "5 targets, of which 2 are met" in page
    return [line for line in page.splitlines() if line.startswith("| ")][1:], read_csv(tmp_path)


def test_the_page_has_the_headlines_and_every_missed_target(written):
    assert written[0] == [
        "| Batches | 200× (fine), **50×** (coarse) | ≥ 100× | **missed** |",
        "| Missed, and minor, worst of 2 | **3×** | ≤ 2× | **missed** |",
        "| Broken | **10×, 1 failed** | ≥ 5× | **missed** |",
    ]


def test_the_csv_has_every_target_and_each_case_once(written):
    keys = "measure", "case", "result", "verdict", "here", "other", "note"
    assert [tuple(line[key] for key in keys) for line in written[1]] == [
        ("Fine", "geometric mean of 2", "200", "met", "", "", "without 1 that the peer cannot run"),
        ("Fine", "a", "400", "", "1", "400", ""),
        ("Fine", "b", "100", "", "2", "200", ""),
        ("Fine", "c", "", "", "", "", "other: ValueError: no, never"),
        ("Coarse", "all", "50", "missed", "", "", ""),
        ("Coarse", "a", "50", "", "1", "50", ""),
        ("Met, and minor", "worst of 2", "100", "met", "", "", "b; without 1 that the peer cannot run"),
        ("Missed, and minor", "worst of 2", "3", "missed", "", "", "a"),
        ("Missed, and minor", "a", "3", "", "3", "1", ""),
        ("Missed, and minor", "b", "1", "", "1", "1", ""),
        ("Broken", "all", "10", "missed", "", "", "1 failed"),
        ("Broken", "a", "10", "", "1", "10", ""),
        ("Broken", "b", "", "", "", "", "here: KeyError: 1"),
    ]


def test_the_published_csv_has_every_target_with_its_present_bound(script):
    rows, report = script("rows"), script("report")
    targets = [(name, each) for name, row in rows.ROWS.items() for each in row(rows.Scope((), False, 1.0))]
    wanted = [(name, each.title, report.Score(name, each, []).bound) for name, each in targets]
    published = [(line["row"], line["measure"], line["target"]) for line in read_csv(ROOT / "docs")]
    assert set(wanted) <= set(published)


def test_an_update_keeps_the_figures_that_it_has_not_measured(script, tmp_path):
    rows, report = script("rows"), script("report")
    scope = rows.Scope((), False, 1.0)
    chosen = {name: list(row(scope)) for name, row in rows.ROWS.items()}
    case = chosen["by_hand"][0].cases[0]
    results = {case.ours: {"value": 1e-9}, case.other: {"value": 777e-9}}
    scores = report.scores_of(chosen, results, report.published(ROOT / "docs", chosen))
    report.write(tmp_path, scores, MACHINE, scope)
    for old, new in zip(read_csv(ROOT / "docs"), read_csv(tmp_path), strict=True):
        expected = 777 if old["measure"] == chosen["by_hand"][0].title else float(old["result"] or 0)
        assert (new["case"], float(new["result"] or 0)) == (old["case"], pytest.approx(expected, rel=0.01))


@pytest.mark.parametrize(
    ("workload", "arguments", "units"),
    [
        ("dataset", {"dt": 100}, 6400),
        ("rendering", {"dt": 100, "threads": 2}, 6400),
        ("limit", {"dt": 100}, 6400),
        ("changing", {"dt": 100, "what": "keywords"}, 6400),
        ("eager", {"method": "step"}, 100),
        ("whole_trials", {"dt": 100, "count": 8}, 8),
        ("vector_workloads.registered", {"count": 2}, 128),
        ("vector_workloads.own_step", {"count": 2, "wrappers": ["PassAction"], "monitor": True}, 128),
        ("vector_workloads.one_rule", {"count": 2, "written": True}, 128),
    ],
)
def test_workloads_run_on_this_version(script, workload, arguments, units):
    module, _, name = workload.rpartition(".")
    job = getattr(script(module or "workloads"), name)(task="PerceptualDecisionMaking-v0", **arguments)
    job.call()
    assert job.units == units
