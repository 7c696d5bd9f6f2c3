"""NeuroGym's cognitive tasks on a Cython engine: `import neurogym_fast as ngym`."""

from importlib.util import find_spec as _find_spec

__version__ = "0.1.0"

if _find_spec("neurogym_fast._task.trial") is None:
    raise ImportError(
        f"The compiled engine of neurogym_fast is missing from {__path__[0]}, so this is a checkout that "
        "has not been built. Build it with `pip install -e .` in the checkout's top folder. If you have "
        "already installed the package, start Python from another folder."
    )

from typing import TYPE_CHECKING

from neurogym_fast._base.lazy import lazy_names as _lazy_names
from neurogym_fast._legacy.imports import install_as_neurogym
from neurogym_fast.core import BaseEnv, TrialEnv, TrialWrapper
from neurogym_fast.envs.collections import get_collection
from neurogym_fast.envs.registration import all_envs, all_tags, make, register
from neurogym_fast.utils import spaces

if TYPE_CHECKING:
    from neurogym_fast import analysis
    from neurogym_fast._check import check_task
    from neurogym_fast._curriculum import Curriculum, Stage
    from neurogym_fast._datasets.dataset import Dataset
    from neurogym_fast._datasets.resolver import make_multitask
    from neurogym_fast._datasets.sampling import sample_trials
    from neurogym_fast._datasets.settable import settable_conditions
    from neurogym_fast._datasets.trial_batch import TrialBatch
    from neurogym_fast._datasets.trial_dataset import TrialDataset
    from neurogym_fast.config import Config
    from neurogym_fast.store import generate as generate
    from neurogym_fast.store import open_dataset as open_dataset
    from neurogym_fast.utils import info
    from neurogym_fast.vector import make_vec
    from neurogym_fast.wrappers import all_wrappers

# `generate` and `open_dataset` need an extra, so `import *` leaves them out.
__all__ = [
    "BaseEnv",
    "Config",
    "Curriculum",
    "Dataset",
    "Stage",
    "TrialBatch",
    "TrialDataset",
    "TrialEnv",
    "TrialWrapper",
    "all_envs",
    "all_tags",
    "all_wrappers",
    "analysis",
    "check_task",
    "get_collection",
    "info",
    "install_as_neurogym",
    "make",
    "make_multitask",
    "make_vec",
    "register",
    "sample_trials",
    "settable_conditions",
    "spaces",
]

__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "Config": "config:Config",
        "Curriculum": "_curriculum:Curriculum",
        "Dataset": "_datasets.dataset:Dataset",
        "Stage": "_curriculum:Stage",
        "TrialBatch": "_datasets.trial_batch:TrialBatch",
        "TrialDataset": "_datasets.trial_dataset:TrialDataset",
        "all_wrappers": "wrappers:all_wrappers",
        "analysis": "analysis",
        "check_task": "_check:check_task",
        "generate": "store:generate",
        "info": "utils.info",
        "make_multitask": "_datasets.resolver:make_multitask",
        "make_vec": "vector:make_vec",
        "open_dataset": "store:open_dataset",
        "sample_trials": "_datasets.sampling:sample_trials",
        "settable_conditions": "_datasets.settable:settable_conditions",
    },
    older={"PeriodEnv": "_legacy.period_env:PeriodEnv"},
)
