"""Measure neurogym_fast beside its peers, and write the report: a page, a CSV file and a plot.

    python benchmarks/run.py                                  # everything, into docs/
    python benchmarks/run.py --row eager --task yang19.go     # a part, into .benchmarks/
    python benchmarks/run.py --row vector --update            # one row anew, among the others in docs/
    python benchmarks/run.py --smoke                          # only checks that each row runs

Each library runs under pytest-benchmark in its own process and environment. The processes take turns
in short slices, so both numbers of a ratio meet the same load on the machine.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import report
import rows

HERE = Path(__file__).resolve().parent
REQUIREMENTS = {
    rows.NEUROGYM: ["neurogym==2.3.1", "torch==2.13.0"],
    rows.BRAINTOOLS: ["braintools==0.3.0", "jax==0.10.2"],
    rows.GYMNAX: ["gymnax==1.1.0", "jax==0.10.2"],
    rows.ENVPOOL: ["envpool==1.2.5"],
}
SLICES = 10
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
    "JAX_PLATFORMS": "cpu",
}


def build_peer(library):
    """Return the Python of the library's own environment, or None if it does not install."""
    folder = HERE / ".peers" / library
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    packages = [*REQUIREMENTS[library], "pytest-benchmark"]
    if not stamp.exists() or stamp.read_text().split() != packages:
        print(f"Installing {' '.join(packages)} in {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *packages]).returncode:
            return None
        stamp.write_text("\n".join(packages))
    return python


class Side:
    """One library's pytest process. It runs its next slice when it is given a turn."""

    def __init__(self, library, python, slices, scratch):
        self.measures, self.folder = [m for m, _ in slices], scratch / library
        self.folder.mkdir()
        (self.folder / "plan.json").write_text(
            json.dumps([(m.workload, m.arguments, part) for m, part in slices])
        )
        (turn, self.turn), (self.done, done) = os.pipe(), os.pipe()
        command = [python, "-m", "pytest", "-q", "-c", HERE / "pytest.ini", HERE / "bench_workloads.py"]
        with (self.folder / "log.txt").open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--benchmark-json=results.json"],
                cwd=self.folder,
                env=os.environ | ONE_THREAD | {"NGYM_LIBRARY": library, "NGYM_TURNS": f"{turn} {done}"},
                pass_fds=(turn, done),
                stdout=log,
                stderr=log,
            )
        os.close(turn)
        os.close(done)
        self.wait()

    def wait(self):
        if not os.read(self.done, 1):
            sys.exit(
                f"The process of {self.folder.name} ended early:\n{(self.folder / 'log.txt').read_text()}"
            )

    def take_turn(self):
        os.write(self.turn, b".")
        self.wait()

    def finish(self):
        """Return what was found for each measurement, and a description of the machine."""
        os.close(self.turn)
        self.process.wait()
        data = json.loads((self.folder / "results.json").read_text())
        found = {}
        for entry in sorted(data["benchmarks"], key=lambda entry: entry["params"]["number"]):
            info, whole = entry["extra_info"], found.setdefault(self.measures[entry["params"]["number"]], {})
            if info.get("units"):
                info["units"] += whole.get("units", 0)
                info["seconds"] = whole.get("seconds", 0) + entry["stats"]["total"]
                info["value"] = info["seconds"] / info["units"]
            if info.get("units") != 0:
                whole |= info
        return found, data["machine_info"]


def in_slices(measures):
    """Yield each measurement with the part of its window to reach, with neighbours interleaved."""
    for _, group in itertools.groupby(measures, lambda m: m.neighbours):
        for turn, m in itertools.product(range(1, SLICES + 1), list(group)):
            if turn == SLICES or json.loads(m.arguments)["seconds"]:
                yield m, turn / SLICES


def measure(wanted, pythons):
    slices = list(in_slices(m for m in dict.fromkeys(wanted) if pythons[m.library]))
    results, machine = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        sides = {
            library: Side(
                library,
                pythons[library],
                [each for each in slices if each[0].library == library],
                Path(scratch),
            )
            for library in dict.fromkeys(m.library for m, _ in slices)
        }
        for number, (item, progress) in enumerate(slices, 1):
            if progress == 1:
                print(
                    f"[{number / len(slices):.0%}] {item.library} {item.workload} {item.arguments}",
                    flush=True,
                )
            sides[item.library].take_turn()
        for side in sides.values():
            found, machine = side.finish()
            results |= found
    return results, machine


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--row", nargs="+", choices=rows.ROWS, help="the rows to measure (default: all)")
    parser.add_argument("--task", nargs="+", default=[], help="only tasks whose names start so")
    parser.add_argument("--update", action="store_true", help="keep the report's figures for the other rows")
    parser.add_argument("--smoke", action="store_true", help="few tasks and no steady state")
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of a steady-state window")
    parser.add_argument("--peer", type=Path, help="a Python with NeuroGym 2.3.1 and pytest-benchmark")
    parser.add_argument("--jax-peer", type=Path, help="a Python with braintools and pytest-benchmark")
    parser.add_argument("--gymnax-peer", type=Path, help="a Python with gymnax and pytest-benchmark")
    parser.add_argument("--envpool-peer", type=Path, help="a Python with EnvPool and pytest-benchmark")
    parser.add_argument("--out", type=Path, help="the folder for the report")
    args = parser.parse_args()
    if args.update and (args.task or args.smoke):
        parser.error("--update takes whole rows, so it goes with neither --task nor --smoke.")

    scope = rows.Scope(tuple(args.task), args.smoke, 0.02 if args.smoke else args.seconds)
    chosen = {name: list(rows.ROWS[name](scope)) for name in args.row or rows.ROWS}
    targets = [target for row in chosen.values() for target in row if target.cases]
    if not targets:
        parser.error(f"These rows have no task whose name starts with {' or '.join(args.task)}.")
    wanted = [m for target in targets for case in target.cases for m in (case.ours, case.other) if m]
    wanted.sort(key=lambda m: m.neighbours)

    given = {rows.OURS: Path(sys.executable), rows.NEUROGYM: args.peer, rows.BRAINTOOLS: args.jax_peer}
    given |= {rows.GYMNAX: args.gymnax_peer, rows.ENVPOOL: args.envpool_peer}
    pythons = {
        library: given[library].absolute() if given[library] else build_peer(library)
        for library in {m.library for m in wanted}
    }
    results, machine = measure(wanted, pythons)

    whole = args.update or not (args.row or args.task or args.smoke)
    folder = args.out or HERE.parent / ("docs" if whole else ".benchmarks")
    if args.update:
        chosen = {name: list(row(scope)) for name, row in rows.ROWS.items()}
    earlier = report.published(folder, chosen) if args.update else None
    print(report.write(folder, report.scores_of(chosen, results, earlier), machine, scope))
    print(f"The report is in {folder}.")
    return any("error" in info for m, info in results.items() if m.library == rows.OURS)


if __name__ == "__main__":
    sys.exit(main())
