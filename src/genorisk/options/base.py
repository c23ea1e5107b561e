"""How an option is declared once, for the command line, the Python functions and the reports."""

import difflib
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeVar

from genorisk.errors import InputError
from genorisk.options import values

Group = TypeVar("Group", bound="Options")


def option(default: Any, parse: values.Parser, metavar: str, text: str) -> Any:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": text})


def switch(text: str) -> Any:
    return option(False, values.switch, "", text)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def described(option: Field[Any]) -> str:
    """What an option does, and its default if it has one."""
    default = ",".join(map(str, option.default)) if isinstance(option.default, tuple) else option.default
    if default in (None, "") or default is False:
        return option.metadata["help"]
    return f"{option.metadata['help']} Default: {default}."


def _plain(value: Any) -> Any:
    return value.name if isinstance(value, Path) else list(map(_plain, value)) if isinstance(value, tuple) else value


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked option values. `None` for any option means its default.

    The docstring of a subclass is the heading of its own options in `--help`. Subclasses may share one.
    """

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        declared = {item.name: item for item in fields(cls)}
        parsed = {}
        for name, value in given.items():
            if name not in declared:
                close = difflib.get_close_matches(name, declared, n=1)
                raise InputError(f"There is no option '{name}'." + "".join(f" Did you mean '{c}'?" for c in close))
            if value is not None:
                try:
                    parsed[name] = declared[name].metadata["parse"](value)
                except ValueError as error:
                    raise InputError(f"{flag(name)} must be {error}, not {value!r}.") from None
        return cls(**parsed)

    def only(self, kind: type[Group]) -> Group:
        """One of the groups that these options are made of."""
        return kind(**{item.name: getattr(self, item.name) for item in fields(kind)})

    def files(self) -> list[Path]:
        """The input files that the options name."""
        items = [item for value in vars(self).values() for item in (value if isinstance(value, tuple) else [value])]
        return [item for item in items if isinstance(item, Path)]

    def recorded(self) -> dict[str, Any]:
        """The options that can affect a result, with files by name alone: no folder is disclosed."""
        running = {"scratch", *(item.name for item in fields(Reporting))}
        return {name: _plain(value) for name, value in vars(self).items() if name not in running}

    def arguments(self) -> list[str]:
        """The recorded options that differ from their defaults, as command-line words."""
        words = []
        for name, value in self.recorded().items():
            if getattr(self, name) == getattr(type(self), name):
                continue
            if isinstance(value, dict):
                value = [f"{key}={item}" for key, item in value.items()]
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            words += [flag(name)] if value is True else [flag(name), text]
        return words


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    """Running"""

    threads: int | None = option(None, values.whole(1, 4096), "N", "Threads. Default: the cores this job may use.")
    memory: int | None = option(None, values.byte_size, "SIZE", "Such as 4GB. Default: what this job may use.")
    cluster: Any = option(None, values.cluster, "ADDRESS", "A Dask scheduler, whose workers share this file system.")
    force: bool = switch("Replace genorisk's earlier results at --out.")
    quiet: bool = switch("Print nothing but errors.")


@dataclass(frozen=True, kw_only=True)
class Reporting(Running):
    """Running"""

    no_report: bool = switch("Write neither report.html nor figures.")
