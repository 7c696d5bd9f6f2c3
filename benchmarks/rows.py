"""The rows of the report: what is compared with what, and the target for each comparison."""

import json
import os
import sys
import warnings
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path

import neurogym_fast as ngym

OURS, NEUROGYM, BRAINTOOLS, GYMNAX, ENVPOOL = "neurogym_fast", "neurogym", "braintools", "gymnax", "envpool"
P = "PerceptualDecisionMaking-v0"
FIRST_TASKS = [P, *ngym.get_collection("yang19")]
BANDITS = ["Bandit-v0", "DawTwoStep-v0"]
DTS = (100, 20)
SCHEDULE_WINDOWS = 4


@dataclass(frozen=True)
class Measure:
    library: str
    workload: str  # a function of workloads.py, or "module.function"
    arguments: str  # its keywords, as JSON
    neighbours: str  # measurements that share this are made one after the other


@dataclass
class Case:
    name: str
    ours: Measure
    other: Measure | None = None


@dataclass
class Target:
    """A bound on the figures of some cases.

    A case's figure is the other's time over ours, or with `at_most` ours over the other's. Without an
    other it is the `field` of the one result, in `unit`. `summary` is "mean" (geometric) or "worst".
    Targets with a `label` are in the plot. Those with a `headline` are on the page, as is any missed one.
    """

    title: str
    cases: list[Case]
    at_least: float | None = None
    at_most: float | None = None
    summary: str = "worst"
    field: str = "value"
    unit: str = " MB"
    label: str = ""
    headline: str = ""
    setting: str = ""

    def on_page(self, headline, setting=""):
        """Targets with the same headline share a line of the page, where `setting` tells them apart."""
        return replace(self, headline=headline, setting=setting)


@dataclass(frozen=True)
class Scope:
    prefixes: tuple[str, ...]
    smoke: bool
    seconds: float

    def pick(self, tasks):
        if self.prefixes:
            return [task for task in tasks if task.rpartition(":")[2].startswith(self.prefixes)]
        return tasks[:1] if self.smoke else tasks

    def measure(self, library, workload, share=1.0, beside=None, **arguments):
        """`share` is the part of a steady-state window to run for. With 0, the workload runs once."""
        is_schedule = arguments.get("task") in ("yang19", "variants")  # their rare paths take longer to meet
        arguments |= {"seconds": self.seconds * share * (SCHEDULE_WINDOWS if is_schedule else 1)}
        beside = beside or [arguments.get(key) for key in ("task", "dt", "method", "what")]
        return Measure(library, workload, json.dumps(arguments, sort_keys=True), str(beside))

    def against_neurogym(self, workload, tasks, **arguments):
        return [
            Case(task, *(self.measure(side, workload, task=task, **arguments) for side in (OURS, NEUROGYM)))
            for task in self.pick(tasks)
        ]


def all_tasks():
    return [P, *(task for task in ngym.all_envs(collections=True) if task != P)]


@cache
def supervised_tasks():
    def has_arrays(task):
        with warnings.catch_warnings(action="ignore"):
            env = ngym.make(task)
            env.reset(seed=0)
        return all(getattr(env.unwrapped, name, None) is not None for name in ("ob", "gt"))

    return [task for task in all_tasks() if has_arrays(task)]


def dataset(scope):
    for dt in DTS:
        title = f"Dataset, 64 × 100, dt={dt}"
        schedule = scope.against_neurogym("dataset", ["yang19"], dt=dt)
        yield Target(f"{title}: the yang19 schedule", schedule, 100).on_page(
            "`Dataset` batches of 64 × 100 steps: the twenty yang19 tasks, mixed", f"dt={dt}"
        )
        first = scope.against_neurogym("dataset", FIRST_TASKS, dt=dt)
        yield Target(f"{title}: yang19 and PerceptualDecisionMaking", first, 100, summary="mean")
        every = scope.against_neurogym("dataset", supervised_tasks(), dt=dt)
        yield Target(
            f"{title}: all tasks", every, {100: 400, 20: 200}[dt], summary="mean", label=f"Dataset, dt={dt}"
        ).on_page("`Dataset` batches: each built-in task", f"dt={dt}")
        yield Target(f"{title}: all tasks", every, 20).on_page(
            "`Dataset` batches: the built-in task that gains least", f"dt={dt}"
        )


def limit(scope):
    for dt in DTS:
        for title, tasks in [("the yang19 schedule", ["yang19"]), ("all tasks", supervised_tasks())]:
            cases = [
                Case(
                    task,
                    scope.measure(OURS, "dataset", task=task, dt=dt),
                    scope.measure(OURS, "limit", share=0.05, task=task, dt=dt),
                )
                for task in scope.pick(tasks)
            ]
            yield Target(
                f"Time over noise plus memory, dt={dt}: {title} (an aim)", cases, None, 2, "mean"
            ).on_page(
                "Time of a batch, over that of only drawing its noise and filling its memory (an aim)",
                f"{title.removeprefix('the ')}, dt={dt}",
            )


def by_hand(scope):
    for dt in DTS:
        ours = scope.measure(OURS, "dataset", task=P, dt=dt)
        other = scope.measure(OURS, "by_hand", beside=[P, dt, None, None], dt=dt)
        cases = [Case(task, ours, other) for task in scope.pick([P])]
        yield Target(f"Against NumPy vectorised by hand, dt={dt}", cases, 2)


def small(scope):
    for dt in DTS:
        title = f"Dataset, 16 × 100, dt={dt}: the schedule and all tasks"
        cases = scope.against_neurogym("dataset", ["yang19", *supervised_tasks()], dt=dt, batch=16)
        yield Target(title, cases, 50, summary="mean")
        yield Target(title, cases)


def first_batch(scope):
    for dt in DTS:
        title = f"Construction and first batch, dt={dt}"
        cases = scope.against_neurogym("first_batch", ["yang19"], share=4, dt=dt)  # the peer takes seconds
        yield Target(f"{title}: the yang19 schedule", cases, 20).on_page(
            "Building a yang19 `Dataset` and drawing its first batch", f"dt={dt}"
        )
        yield Target(f"{title}: single tasks", scope.against_neurogym("first_batch", FIRST_TASKS, dt=dt), 1)


def first_batches(scope):
    cases = scope.against_neurogym(
        "first_batches", ["ninety"], share=0, dt=100, count=2 if scope.smoke else 100
    )
    yield Target("Construction and first 100 batches, dt=100: a schedule of 90 tasks", cases, 50).on_page(
        "Building a `Dataset` of 90 tasks and drawing its first 100 batches"
    )


def memory(scope):
    batches = 20 if scope.smoke else 100_000
    measured = scope.measure(OURS, "memory", share=0, task="yang19", dt=100, batches=batches)
    cases = [Case(task, measured) for task in scope.pick(["yang19"])]
    yield Target("Peak megabytes beyond the imports and the batch", cases, at_most=64, field="beyond")
    yield Target(f"Megabytes gained over {batches:,} batches, once warm", cases, at_most=2, field="growth")


def threads(scope):
    for title, workload, bound in [("rendering", "rendering", 1.7), ("the whole call", "dataset", None)]:
        cases = [
            Case(
                task,
                *(scope.measure(OURS, workload, task=task, dt=20, batch=1024, threads=n) for n in (2, 1)),
            )
            for task in scope.pick(["yang19", P])
        ]
        yield Target(f"Two threads against one, 1024 × 100, dt=20: {title}", cases, bound)


def eager(scope):
    for method in ("new_trial", "step"):
        first = scope.against_neurogym("eager", FIRST_TASKS, share=0.2, method=method)
        yield Target(f"`{method}()`: yang19 and PerceptualDecisionMaking", first, 5)
        every = scope.against_neurogym("eager", all_tasks(), share=0.2, method=method)
        yield Target(f"`{method}()`: all tasks", every, 5, summary="mean", label=f"env.{method}()").on_page(
            "A single env", f"`{method}`"
        )
        yield Target(f"`{method}()`: all tasks", every, 1)


def imports(scope):
    cases = [
        Case(
            f"run {run}",
            *(scope.measure(OURS, "import_time", share=0, module=m, run=run) for m in (OURS, "gymnasium")),
        )
        for run in range(1, 2 if scope.smoke else 16)
    ]
    yield Target("`import neurogym_fast` over `import gymnasium`", cases, at_most=1.3, summary="mean")


def from_tests(module):
    os.environ["NGYM_LIBRARY"] = OURS
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
    return import_module(module)


def users(scope):
    user_tasks = from_tests("user_tasks")
    for dt in DTS:
        for title, classes, bound in [("plan", user_tasks.PLANNED, 50), ("fall back", user_tasks.LOOPED, 3)]:
            cases = scope.against_neurogym("dataset", [f"user:{cls.__name__}" for cls in classes], dt=dt)
            label = f"Users' tasks, dt={dt}" if title == "plan" else ""
            mean = Target(f"Users' tasks that {title}, dt={dt}", cases, bound, summary="mean", label=label)
            fate = "are compiled" if title == "plan" else "run in Python"
            yield mean.on_page(f"`Dataset` batches: tasks in a user's style that {fate}", f"dt={dt}")
            yield Target(f"Users' tasks that {title}, dt={dt}", cases, bound)


def students(scope):
    tasks = [f"student:{cls.__name__}" for cls in from_tests("student_tasks").TASKS]
    for dt in DTS:
        cases, title = (
            scope.against_neurogym("dataset", tasks, dt=dt),
            f"Forty paradigms in a student's style, dt={dt}",
        )
        yield Target(title, cases, 100, summary="mean", label=f"Students' tasks, dt={dt}").on_page(
            "`Dataset` batches: forty paradigms, written with no eye on the compiler", f"dt={dt}"
        )
        yield Target(title, cases, 20).on_page(
            "`Dataset` batches: the one of those that gains least", f"dt={dt}"
        )


def variants(scope):
    for dt in DTS:
        cases = scope.against_neurogym("dataset", ["variants"], dt=dt)
        yield Target(f"A schedule of 60 or more variants of users' tasks, dt={dt}", cases, 50)


def scaling(scope):
    for name, larger in [("batch size", {"batch": 640}), ("sequence length", {"length": 1000})]:
        # Times are per step, so 1.2 times the time of a step is 12 times that of a call.
        for what, bound, workload, more in [
            ("time of a step", 1.2, "dataset", {}),
            ("memory", 12, "memory", {"share": 0, "batches": 20 if scope.smoke else 200}),
        ]:
            cases = [
                Case(
                    task,
                    *(scope.measure(OURS, workload, task=task, dt=100, **more | s) for s in (larger, {})),
                )
                for task in scope.pick(["yang19", P])
            ]
            yield Target(f"Ten times the {name}: growth in the {what}", cases, at_most=bound)


def changing(scope):
    for what in ("timing, by update(),", "timing, env by env,", "keywords"):
        cases = scope.against_neurogym("changing", [P], dt=100, what=what)
        yield Target(f"Dataset whose {what} changed before every batch, dt=100", cases, 10)


def whole_trials(scope):
    cases = scope.against_neurogym("whole_trials", ["yang19", *supervised_tasks()], share=0.5, dt=100)
    title = "`sample_trials`, 4,096 trials, against a loop that pads them: all tasks"
    yield Target(title, cases, 200, summary="mean", label="Whole trials").on_page(
        "`sample_trials`, against a loop that pads NeuroGym's trials"
    )


def vector(scope):
    for count, bound, label in [(1024, 100, "Vector env, 1,024 envs"), (16, 15, "Vector env, 16 envs")]:
        cases = scope.against_neurogym("vector_workloads.registered", all_tasks(), share=0.2, count=count)
        title = f"`make_vec` against `SyncVectorEnv`, {count:,} envs: all tasks"
        yield Target(title, cases, bound, summary="mean", label=label).on_page(
            "`make_vec`, against NeuroGym in a `SyncVectorEnv`", f"{count:,} envs"
        )


def own_steps(scope):
    workload, tasks = "vector_workloads.own_step", [f"user:{name}" for name in from_tests("user_steps").ENVS]
    for count, bound in [(1024, 150), (16, 30)]:
        cases = scope.against_neurogym(workload, tasks, share=0.5, count=count)
        title = f"`make_vec` against `SyncVectorEnv`, {count:,} envs: users' own `_step` and wrappers"
        yield Target(title, cases, bound, summary="mean", label=f"Own step, {count:,} envs").on_page(
            "`make_vec`: tasks and wrappers with their own step, in a user's style", f"{count:,} envs"
        )
        if count == 1024:
            yield Target(title, cases, 50)
    for wrappers in ([], ["PassAction", "PassReward"]):
        cases = scope.against_neurogym(workload, BANDITS, count=1024, wrappers=wrappers)
        yield Target(
            f"Bandit and DawTwoStep, 1,024 envs, under {' and '.join(wrappers) or 'no wrapper'}", cases, 100
        )


def step_costs(scope):
    def cases(workload, tasks, dearer, cheaper):
        return [
            Case(
                task,
                *(
                    scope.measure(OURS, f"vector_workloads.{workload}", task=task, count=count, **each)
                    for each in (dearer, cheaper)
                ),
            )
            for task in scope.pick(tasks)
        ]

    count = 1024
    written = cases("one_rule", [P, "user:Choice"], {"written": True}, {"written": False})
    yield Target("Time of a written `_step`, over that of the same step rule", written, at_most=1.3)
    watched = cases("own_step", [P, "user:Choice", *BANDITS], {"monitor": True}, {})
    yield Target("Time of a vector env under Monitor, over that without", watched, at_most=1.5)
    odds = cases("own_step", BANDITS[:1], {"own_odds": True}, {})
    yield Target("Time of bandits that each have their own odds, over that with the same", odds, at_most=1.2)
    count = 16384
    shared = cases("own_step", ["user:Choice", *BANDITS], {"threads": 2}, {"threads": 1})
    yield Target("Two threads against one, 16,384 envs with their own `_step`", shared)


def simulators(scope):
    def against(library, workload, **arguments):
        same = {"count": 1024, "beside": ["simulators"]}
        ours = scope.measure(OURS, "vector_workloads.own_step", task="user:MetaBandit", **same)
        other = scope.measure(library, f"vector_workloads.{workload}", **same, **arguments)
        return [Case(task, ours, other) for task in scope.pick(["user:MetaBandit"])]

    for setting, cases, bound in [
        ("gymnax from Python", against(GYMNAX, "gymnax_bandit", scan=False), 2),
        ("gymnax inside `lax.scan`", against(GYMNAX, "gymnax_bandit", scan=True), 1),
        ("EnvPool's Catch", against(ENVPOOL, "envpool_env", name="Catch-v0"), None),
    ]:
        yield Target(f"1,024 bandits in plain Python, against {setting}", cases, bound).on_page(
            "1,024 bandits, written in plain Python, against other simulators", setting
        )


def store(scope):
    def measure(workload, trials, task="yang19", dt=100, **more):
        trials //= 100 if scope.smoke else 1
        return scope.measure(OURS, f"store_workloads.{workload}", 0, task=task, dt=dt, trials=trials, **more)

    settings = {"yang19": (500_000, "yang19", 100), P: (200_000, P, 20)}
    cases = [
        Case(task, *(measure(workload, *settings[task]) for workload in ("generate", "zarr_alone")))
        for task in scope.pick(list(settings))
    ]
    yield Target("`generate` over Zarr writing the same arrays from memory", cases, at_most=1.5).on_page(
        "Time of `generate`, over that of Zarr writing the same arrays from memory: the worse of two tasks"
    )
    for task in scope.pick(["yang19"]):
        many, few = measure("memory", 2_000_000), measure("memory", 200_000)
        title = "Peak megabytes of `generate`, 2,000,000 trials of yang19"
        yield Target(title, [Case(task, many)], at_most=500)
        yield Target(f"{title}, over those of 200,000", [Case(task, many, few)], at_most=1.05)
        cases = [
            Case(f"run {run}", *(measure("on_cluster", 2_000_000, workers=n, run=run) for n in (2, 1)))
            for run in range(1, 2 if scope.smoke else 5)
        ]
        title = "`generate` on two Dask workers against one, 2,000,000 trials of yang19"
        yield Target(title, cases, 1.5, summary="mean")


def training(scope):
    for units in (64, 256):
        title = f"Training the example's network of {units} units on yang19"
        batches = 20 if scope.smoke else 200
        cases = scope.against_neurogym("training", ["yang19"], share=0, dt=100, units=units, batches=batches)
        yield Target(f"{title}: end to end", cases).on_page(
            "Training a recurrent network on yang19, from end to end", f"{units} units"
        )
        for name, side in [("here", "ours"), ("with NeuroGym", "other")]:
            alone = [Case(case.name, getattr(case, side)) for case in cases]
            yield Target(f"{title}: time spent on data, {name}", alone, field="data", unit="%")


def meta_rl(scope):
    updates = 2 if scope.smoke else 100
    cases = scope.against_neurogym("vector_workloads.meta_rl", ["TwoArms"], share=0, updates=updates)
    yield Target("Meta-reinforcement learning on 256 bandits: end to end", cases).on_page(
        "Meta-reinforcement learning on bandits, from end to end"
    )


def jax(scope):
    # Our id and keywords, their class and keywords, their periods, and the number of inputs.
    decision = {"fixation": 100, "stimulus": 2000, "response": 100}
    shared = [
        (P, {}, "PerceptualDecisionMaking", {"pop_per_choice": 1}, decision, 3),
        (P, {"dim_ring": 8}, "PerceptualDecisionMaking", {}, decision, 9),
        (
            "PerceptualDecisionMakingDelayResponse-v0",
            {"timing": {"fixation": 100, "stimulus": 2000, "delay": 500, "decision": 100}},
            "PerceptualDecisionMakingDelayResponse",
            {"pop_per_choice": 1},
            decision | {"delay": 500},
            3,
        ),
        (
            "GoNogo-v0",
            {"timing": {"fixation": 500}},
            "GoNoGo",
            {},
            dict.fromkeys(["fixation", "stimulus", "delay", "response"], 500),
            3,
        ),
    ]
    chosen = scope.pick([entry[0] for entry in shared])
    for dt in DTS:
        cases = []
        for task, keywords, name, theirs, periods, width in shared:
            steps = sum(periods.values()) // dt
            shape, same = [steps, 6400 // steps, width], {"dt": dt, "beside": [name, dt, width]}
            ours = scope.measure(OURS, "dataset", task=task, length=steps, batch=shape[1], **same, **keywords)
            other = scope.measure(
                BRAINTOOLS, "jitted", task=name, shape=shape, durations=periods, **same, **theirs
            )
            if task in chosen:
                cases.append(Case(f"{task}, {width} inputs", ours, other))
        yield Target(f"Against braintools.cogtask under `jax.jit`, dt={dt}", cases, 4).on_page(
            "Batches against braintools.cogtask under `jax.jit`: the task that gains least", f"dt={dt}"
        )


def prefetch(scope):
    batches = 12 if scope.smoke else 50
    for engine, kind in [("auto", "compiled"), ("eager", "in Python")]:
        same = {"task": "yang19", "dt": 100, "engine": engine, "batches": batches, "threads": 1}
        ahead, plain = (
            scope.measure(OURS, "training_workloads.waiting", 3, prefetch=n, **same) for n in (2, 0)
        )
        title, tasks = f"Training 64 units on a `TorchDataset` of yang19, {kind}", scope.pick(["yang19"])
        both = [Case(task, ahead, plain) for task in tasks]
        yield Target(f"{title}: prefetch=2 against 0", both).on_page(
            "Speed of PyTorch training on the CPU with `prefetch=2`, over that without", kind
        )
        for setting, measured in [("prefetch=0", plain), ("prefetch=2", ahead)]:
            cases = [Case(task, measured) for task in tasks]
            yield Target(f"{title}: time waiting, {setting}", cases, field="data", unit="%").on_page(
                "Share of PyTorch training that waits for data", f"{kind}, {setting}"
            )


def scan(scope):
    for target in jax(scope):
        cases = [
            Case(
                case.name,
                replace(case.ours, workload="training_workloads.scanned_batches"),
                replace(case.other, workload="training_workloads.scanned_cogtask"),
            )
            for case in target.cases
        ]
        title = f"`batch_fn` against braintools.cogtask, both inside `lax.scan`, {target.setting}"
        yield Target(title, cases).on_page(
            "Batches against braintools.cogtask, both inside `lax.scan`: the task that gains least",
            target.setting,
        )
    for count in (1024, 16384):
        same = {"count": count, "beside": ["scan", count]}
        ours = scope.measure(OURS, "training_workloads.scanned_steps", task="user:MetaBandit", **same)
        other = scope.measure(GYMNAX, "vector_workloads.gymnax_bandit", scan=True, **same)
        cases = [Case(task, ours, other) for task in scope.pick(["user:MetaBandit"])]
        yield Target(f"`env_fns` against gymnax, both inside `lax.scan`, {count:,} bandits", cases).on_page(
            "Bandits against gymnax, both inside `lax.scan`", f"{count:,} envs"
        )


ROWS = {
    row.__name__: row
    for row in [
        *(dataset, small, limit, by_hand, jax, users, students, variants, changing),
        *(first_batch, first_batches, scaling, memory, threads, eager, imports),
        *(whole_trials, vector, own_steps, step_costs, simulators, store, training, meta_rl, prefetch, scan),
    ]
}
