"""The rows about feeding training loops. `rows` imports this module, and lists them."""

from dataclasses import replace

import rows


def prefetch(scope):
    batches = 12 if scope.smoke else 50
    for engine, kind in [("auto", "compiled"), ("eager", "in Python")]:
        same = {"task": "yang19", "dt": 100, "engine": engine, "batches": batches, "threads": 1}
        ahead, plain = (
            scope.measure(rows.OURS, "training_workloads.waiting", 3, prefetch=n, **same) for n in (2, 0)
        )
        title, tasks = f"Training 64 units on a `TorchDataset` of yang19, {kind}", scope.pick(["yang19"])
        both = [rows.Case(task, ahead, plain) for task in tasks]
        yield rows.Target(f"{title}: prefetch=2 against 0", both).on_page(
            "Speed of PyTorch training on the CPU with `prefetch=2`, over that without", kind
        )
        for setting, measured in [("prefetch=0", plain), ("prefetch=2", ahead)]:
            cases = [rows.Case(task, measured) for task in tasks]
            yield rows.Target(f"{title}: time waiting, {setting}", cases, field="data", unit="%").on_page(
                "Share of PyTorch training that waits for data", f"{kind}, {setting}"
            )


def scan(scope):
    for target in rows.jax(scope):
        cases = [
            rows.Case(
                case.name,
                replace(case.ours, workload="training_workloads.scanned_batches"),
                replace(case.other, workload="training_workloads.scanned_cogtask"),
            )
            for case in target.cases
        ]
        title = f"`batch_fn` against braintools.cogtask, both inside `lax.scan`, {target.setting}"
        yield rows.Target(title, cases).on_page(
            "Batches against braintools.cogtask, both inside `lax.scan`: the task that gains least",
            target.setting,
        )
    for count in (1024, 16384):
        same = {"count": count, "beside": ["scan", count]}
        ours = scope.measure(rows.OURS, "training_workloads.scanned_steps", task="user:MetaBandit", **same)
        other = scope.measure(rows.GYMNAX, "vector_workloads.gymnax_bandit", scan=True, **same)
        cases = [rows.Case(task, ours, other) for task in scope.pick(["user:MetaBandit"])]
        yield rows.Target(
            f"`env_fns` against gymnax, both inside `lax.scan`, {count:,} bandits", cases
        ).on_page("Bandits against gymnax, both inside `lax.scan`", f"{count:,} envs")
