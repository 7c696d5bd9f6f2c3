"""Settings for Monitor and the plots, from keywords, a dict, a TOML file or the environment."""

from neurogym_fast.config.config import Config, config

__all__ = ["Config", "config"]
