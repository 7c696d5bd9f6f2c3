"""Monitor's tables of trials: the rows that it collects, and the results of an evaluation."""

from typing import Any

from neurogym_fast.utils._monitor_files import as_column, mean_of
from neurogym_fast.utils._rollout import snapshot


def add_row(columns: dict[str, list[Any]], info: dict[str, Any], **own: Any) -> None:
    """Append a trial. A column that only some trials fill holds None for the others."""
    rows = len(columns["reward"])
    for name, value in {**info, **own}.items():
        column = columns.setdefault(name, [])
        column += [None] * (rows - len(column))
        column.append(snapshot(value))
    for column in columns.values():
        if 0 < len(column) <= rows:
            column += [None] * (rows + 1 - len(column))


def summarize(columns: dict[str, list[Any]], cum_rewards: list[float]) -> dict[str, Any]:
    """Return what `evaluate_policy` reports, which leaves out the last trial."""
    rewards, cum_rewards = columns["reward"][:-1], cum_rewards[:-1]
    performances = [value for value in columns.get("performance", [])[:-1] if value is not None]
    scores = [value for value in performances if value != -1]
    return {
        "rewards": rewards,
        "mean_reward": mean_of([float(reward > 0) for reward in rewards]) if rewards else 0,
        "cum_rewards": cum_rewards,
        "mean_cum_reward": mean_of(cum_rewards) if rewards else 0,
        "performances": performances,
        "mean_performance": mean_of(scores) if scores else 0,
    }


def match_to_trials(columns: dict[str, list[Any]]) -> dict[str, Any]:
    """Pair each outcome with its trial's conditions, which `step` reported one row earlier."""
    return {name: rows[:-1] if name == "trial" else as_column(rows[1:]) for name, rows in columns.items()}
