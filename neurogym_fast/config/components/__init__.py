"""The sections of the configuration."""

from neurogym_fast.config.components.agent import AgentConfig, AgentInferenceConfig, AgentTrainingConfig
from neurogym_fast.config.components.env import EnvConfig
from neurogym_fast.config.components.monitor import MonitorConfig, MonitorPlotConfig
from neurogym_fast.config.components.plot import PlotConfig, PlotFontConfig, PlotLegendConfig

__all__ = [
    "AgentConfig",
    "AgentInferenceConfig",
    "AgentTrainingConfig",
    "EnvConfig",
    "MonitorConfig",
    "MonitorPlotConfig",
    "PlotConfig",
    "PlotFontConfig",
    "PlotLegendConfig",
]
