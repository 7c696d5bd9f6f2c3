"""The [agent] table, which scripts read: nothing in the package trains an agent."""

from dataclasses import field

from neurogym_fast.config._values import Count, Unit
from neurogym_fast.config.base import ConfigBase


class AgentTrainingConfig(ConfigBase):
    """How long to train: `value` trials or steps, as `unit` says."""

    _table = "agent.training."
    unit: Unit = "trial"
    value: Count = 100


class AgentInferenceConfig(ConfigBase):
    """How long to run a trained agent: `value` trials or steps, as `unit` says."""

    _table = "agent.inference."
    unit: Unit = "step"
    value: Count = 10000


class AgentConfig(ConfigBase):
    """The lengths of training and of inference."""

    _table = "agent."
    training: AgentTrainingConfig = field(default_factory=AgentTrainingConfig)
    inference: AgentInferenceConfig = field(default_factory=AgentInferenceConfig)
