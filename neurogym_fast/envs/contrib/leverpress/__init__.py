"""Small operant tasks without trials, and a wrapper that shows them their last action and reward."""

from neurogym_fast.envs.contrib.leverpress._contextswitch import ContextSwitch
from neurogym_fast.envs.contrib.leverpress._cued import LeverPress
from neurogym_fast.envs.contrib.leverpress._fullinput import FullInput
from neurogym_fast.envs.contrib.leverpress._poke import LeverPressWithPoke
from neurogym_fast.envs.contrib.leverpress._pokerest import LeverPressWithPokeRest

__all__ = ["ContextSwitch", "FullInput", "LeverPress", "LeverPressWithPoke", "LeverPressWithPokeRest"]
