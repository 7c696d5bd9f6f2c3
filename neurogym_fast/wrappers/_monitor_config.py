"""Turning Monitor's arguments, in all their spellings, into its Config."""

import os
from collections.abc import Mapping
from typing import Any

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast.config import Config

_DEFAULTS = {
    "name": None,
    "trigger": "trial",
    "interval": 1000,
    "verbose": True,
    "plot_create": False,
    "plot_steps": 1000,
    "ext": "png",
    "save_dir": None,
}
_OLDER = {
    "folder": "save_dir",
    "sv_per": "interval",
    "sv_stp": "trigger",
    "sv_fig": "plot_create",
    "num_stps_sv_fig": "plot_steps",
    "fig_type": "ext",
}


def monitor_config(source: Any, task: str, older: dict[str, Any], **given: Any) -> Config:
    """Return a Config that is the Monitor's own, from `source` or else from the keywords."""
    _translate(older, given)
    if source is None:
        plot = {"create": given["plot_create"], "step": given["plot_steps"], "ext": given["ext"]}
        monitor = {key: given[key] for key in ("trigger", "interval", "verbose", "save_dir")}
        config = Config(env={"name": task}, monitor=monitor | {"name": given["name"] or "", "plot": plot})
    else:
        config = _load(source)
        if config.monitor.save_dir is None:
            config.monitor.save_dir = given.pop("save_dir")
        if ignored := [key for key, value in given.items() if value != _DEFAULTS[key]]:
            warn(f"Monitor ignores {', '.join(ignored)} when it has a config. Set them in the config.")
    config.env.name = config.env.name or task
    config.monitor.name = config.monitor.name or "Monitor"
    config.monitor.plot.title = config.monitor.plot.title or config.env.name
    return config


def _translate(older: dict[str, Any], given: dict[str, Any]) -> None:
    for key, value in older.items():
        if key not in _OLDER:
            raise TypeError(f"Monitor has no argument {key!r}.{suggestion(key, [*_DEFAULTS, *_OLDER])}")
        if given[_OLDER[key]] != _DEFAULTS[_OLDER[key]]:
            raise TypeError(f"{key} is an older name for {_OLDER[key]}. Give Monitor only one of them.")
        given[_OLDER[key]] = "step" if (key, value) == ("sv_stp", "timestep") else value


def _load(source: Any) -> Config:
    if isinstance(source, Config):
        return source.model_copy(deep=True)
    if isinstance(source, Mapping):
        return Config.model_validate(source).model_copy(deep=True)
    if isinstance(source, str | os.PathLike):
        return Config(source)
    raise TypeError(f"config must be a Config, a dict or the path of a TOML file, not {source!r}.")
