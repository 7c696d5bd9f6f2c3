"""The base class of all sections of the configuration."""

import copy
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast.config._values import Wanted

CONFIG_DIR = Path(__file__).parent
PKG_DIR = CONFIG_DIR.parent
ROOT_DIR = PKG_DIR.parent
LOCAL_DIR = Path.cwd() / "runs"


@dataclasses.dataclass(init=False)
class ConfigBase:
    """A section of settings. Each subclass becomes a dataclass that checks every assignment.

    A wrong value is a ValueError. An unknown key gets a warning and is kept as an attribute.
    """

    _table: ClassVar[str] = ""  # the section's place in a TOML file, such as "monitor.plot."

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclasses.dataclass(cls, init=False)

    def __init__(self, /, **settings: Any) -> None:
        for name, field in self._fields().items():
            if field.default is not dataclasses.MISSING:
                vars(self)[name] = copy.deepcopy(field.default)
        for name, value in settings.items():
            setattr(self, name, value)

    @classmethod
    def _fields(cls) -> dict[str, dataclasses.Field[Any]]:
        return {field.name: field for field in dataclasses.fields(cls)}

    def __getattr__(self, name: str) -> Any:
        # Defaults with a factory are made on first use, so that only a plot's fonts load matplotlib.
        field = self._fields().get(name)
        if field is None or field.default_factory is dataclasses.MISSING:
            raise AttributeError(
                f"{type(self).__name__} has no setting {name!r}.{suggestion(name, self._fields())}"
            )
        return vars(self).setdefault(name, field.default_factory())

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._fields().get(name)
        if field is not None:
            value = self._checked(field, value)
        elif name not in vars(self) and not name.startswith("_"):
            warn(f"Unknown setting {self._table + name!r} has no effect.{self._advice(name)}")
        vars(self)[name] = value

    def _checked(self, field: dataclasses.Field[Any], value: Any) -> Any:
        kind, name = field.type, self._table + field.name
        if field.metadata.get("frozen") and value != field.default:
            raise ValueError(f"{name} is read-only. To choose where output goes, set local_dir.")
        if isinstance(kind, type) and issubclass(kind, ConfigBase):
            if not isinstance(value, kind | Mapping):
                raise ValueError(f"{name} must be a table of settings or a {kind.__name__}, not {value!r}.")
            return kind.model_validate(value)
        try:
            for read in filter(callable, getattr(kind, "__metadata__", ())):
                value = read(value)
        except Wanted as wanted:
            raise ValueError(f"{name} must be {wanted}, not {value!r}.") from None
        return value

    @classmethod
    def _paths(cls) -> list[str]:
        """Return the dotted names of all settings in and below this section."""
        paths = []
        for name, field in cls._fields().items():
            paths.append(cls._table + name)
            if isinstance(field.type, type) and issubclass(field.type, ConfigBase):
                paths += field.type._paths()
        return paths

    def _advice(self, name: str) -> str:
        if misplaced := [path for path in self._paths() if path.endswith(f".{name}")]:
            return f" Did you mean {' or '.join(map(repr, misplaced))}?"
        return suggestion(name, self._fields()) or f" The settings here are {', '.join(self._fields())}."

    @classmethod
    def model_validate(cls, obj: Any) -> Self:
        """Build the section from a dict of its settings."""
        if isinstance(obj, cls):
            return obj
        if not isinstance(obj, Mapping) or not all(isinstance(key, str) for key in obj):
            raise ValueError(f"{cls.__name__} is built from a dict of named settings, not {obj!r}.")
        return cls(**obj)

    def model_dump(self) -> dict[str, Any]:
        """Return the settings as nested dicts."""
        settings = {name: getattr(self, name) for name in [*self._fields(), *vars(self)]}
        return {
            name: value.model_dump() if isinstance(value, ConfigBase) else value
            for name, value in settings.items()
            if not name.startswith("_")
        }

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy, with the settings in `update` changed. Only a `deep` one has its own sections."""
        duplicate = copy.deepcopy(self) if deep else copy.copy(self)
        for name, value in (update or {}).items():
            setattr(duplicate, name, value)
        return duplicate
