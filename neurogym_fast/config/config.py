"""The whole configuration, and the shared instance that plots use by default."""

import os
from dataclasses import field
from pathlib import Path
from typing import Any

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast.config import _sources
from neurogym_fast.config._values import Folder, OptionalPlace
from neurogym_fast.config.base import CONFIG_DIR, LOCAL_DIR, PKG_DIR, ROOT_DIR, ConfigBase
from neurogym_fast.config.components import AgentConfig, EnvConfig, MonitorConfig, PlotConfig

__all__ = ["CONFIG_DIR", "LOCAL_DIR", "PKG_DIR", "ROOT_DIR", "Config", "config"]


class Config(ConfigBase):
    """All settings. Keywords win over the file, and the file over variables such as NGYM_ENV__NAME.

    In text, $NAME and ${NAME} stand for environment variables.

    Args:
        config_file: A TOML file with the tables [agent], [env], [monitor] and [plot], all optional.
        **settings: `local_dir`, and for each section a dict or an instance of its class.

    Attributes:
        local_dir: The folder below which output goes: "runs" in the working directory by default.
        root_dir: The folder that holds the package. It is read-only, like `pkg_dir` and `config_dir`.
    """

    config_file: OptionalPlace = None
    root_dir: Path = field(default=ROOT_DIR, metadata={"frozen": True})
    pkg_dir: Path = field(default=PKG_DIR, metadata={"frozen": True})
    config_dir: Path = field(default=CONFIG_DIR, metadata={"frozen": True})
    local_dir: Folder = LOCAL_DIR
    agent: AgentConfig = field(default_factory=AgentConfig)
    env: EnvConfig = field(default_factory=EnvConfig)
    monitor: MonitorConfig = field(default_factory=MonitorConfig)
    plot: PlotConfig = field(default_factory=PlotConfig)

    def __init__(self, /, config_file: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        path = _existing_file(config_file)
        layers = _sources.merged(
            {"local_dir": Path.cwd() / "runs"}, _sources.read_environment(list(self._fields()))
        )
        layers = _sources.merged(layers, _sources.read_toml(path) if path else {})
        layers = _sources.expand_variables(_sources.merged(layers, settings))
        try:
            super().__init__(**layers | {"config_file": path})
        except ValueError as error:
            if path is None:
                raise
            raise ValueError(f"{error} (While reading {path}.)") from None
        if not self.monitor.plot.title:
            self.monitor.plot.title = self.env.name


def _existing_file(config_file: Any) -> Path | None:
    if config_file is None:
        return None
    if not isinstance(config_file, str | os.PathLike):
        raise TypeError(
            f"config_file must be the path of a TOML file, not {config_file!r}. "
            "For a dict, use Config.model_validate(settings)."
        )
    path = Path(config_file).expanduser()
    if path.is_dir():
        raise ValueError(f"config_file must be a TOML file, but {str(path)!r} is a folder.")
    if path.exists():
        return path
    nearest = suggestion(path.name, [other.name for other in path.parent.glob("*.toml*")])
    warn(f"The configuration file {str(path)!r} does not exist, so the defaults apply.{nearest}")
    return None


config = Config()
