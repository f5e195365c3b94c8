"""Flags and TOML keys, derived from the one declaration of the options."""

import tomllib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import click
from click.core import ParameterSource

from tfidf_spark.errors import UserError
from tfidf_spark.settings import OPTIONS, Group, Option, option_flag, options_in, parse_option

Decorator = Callable[[Any], Any]


_HEADINGS = {
    "own": "Options",
    "input": "Reading the input",
    "analysis": "From text to terms",
    "pruning": "Choosing the vocabulary",
    "weighting": "Weights",
    "upkeep": "Updates",
    "running": "Running",
}
_RUNNING = ("config", "cores", "master", "conf", "verbose", "json", "help")


class Command(click.Command):
    """Its help has the options in groups, and ends with the `epilog` as an example."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for parameter in self.get_params(ctx):
            name = str(parameter.name)
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                records[OPTIONS[name].group if name in OPTIONS else "running" if name in _RUNNING else "own"].append(
                    record
                )
        for group in filter(records.__contains__, _HEADINGS):
            with formatter.section(_HEADINGS[group]):
                formatter.write_dl(records[group], col_max=26)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample:\n  tfidf-spark {self.name} {self.epilog or ''}".rstrip() + "\n")


class OptionCommand(Command):
    """Takes `none` after the flag of any option, whatever number of values that has otherwise."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names = {flag: each.name for each in self.params if each.name in OPTIONS for flag in each.opts}
        unset, kept = {}, list[str]()
        for argument in args:
            flag, _, value = (kept[-1], "", argument) if kept and kept[-1] in names else argument.partition("=")
            if flag in names and value == "none":
                unset[names[flag]] = parse_option(str(names[flag]), value)
                kept = kept[:-1] if argument == value else kept
            else:
                kept.append(argument)
        ctx.meta["unset"] = unset
        return super().parse_args(ctx, kept)


def flags(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def option_flags(*groups: Group) -> Decorator:
    return flags(*map(_flag, options_in(*groups)))


def input_flags() -> Decorator:
    """For a command that reads other documents under an index's model."""
    inherited = {"text_column": "Text column; repeatable.", "id_column": "Id column."}
    return flags(
        *(
            _flag(replace(option, default=None, description=f"{inherited[option.name]} Default: as for the index."))
            if option.name in inherited
            else _flag(option)
            for option in options_in("input")
        )
    )


def _flag(option: Option) -> Decorator:
    flag, kind, default = option_flag(option.name), option.kind, option.default
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    text = option.description + (
        "" if default in (None, False, ()) else f" Default: {'on' if default is True else shown}."
    )
    if not kind.values:
        return click.option(f"{flag}/--no-{flag[2:]}", option.name, default=None, help=text)
    return click.option(flag, option.name, nargs=kind.values, multiple=kind.repeatable, metavar=kind.metavar, help=text)


def _load_config(context: click.Context, _: click.Parameter, path: str | None) -> str | None:
    """Make the file's values the defaults of the flags. Those of the options keep their TOML types."""
    if path is None:
        return None
    try:
        with open(path, encoding="utf-8-sig") as file:
            values = {key.replace("-", "_"): value for key, value in tomllib.loads(file.read()).items()}
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read --config {path}: {error}") from None
    known = {parameter.name: parameter for parameter in context.command.params if parameter.name != "config"}
    defaults, options = {}, {}
    for key, value in values.items():
        if key in known and key not in OPTIONS:
            many = known[key].multiple or known[key].nargs == -1
            defaults[key] = _pairs(value) if key == "conf" else [value] if many and isinstance(value, str) else value
            continue
        try:
            options[key] = parse_option(key, value)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        if key not in known:
            raise UserError(f"{path}: `{context.command.name}` does not take the option {key!r}.")
    context.default_map, context.meta["options"], context.meta["conf"] = defaults, options, defaults.get("conf", [])
    return path


def _pairs(table: Any, prefix: str = "") -> list[str]:
    """TOML reads an unquoted `spark.executor.memory` as nested tables."""
    if not isinstance(table, dict):
        raise UserError("In a --config file, conf must be a table of Spark settings: [conf].")
    pairs = []
    for key, value in table.items():
        text = str(value).lower() if isinstance(value, bool) else value
        pairs += _pairs(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}={text}"]
    return pairs


json_flag = click.option("--json", is_flag=True, help="Print one JSON value.")
job_flags = flags(
    click.option(
        "--config", metavar="FILE.toml", is_eager=True, callback=_load_config, help="Options from a file; a flag wins."
    ),
    click.option(
        "--cores", type=click.IntRange(1), metavar="N", help="Use at most N cores of this machine. Default: all."
    ),
    click.option("--master", metavar="URL", help="Run on Spark, with this master. Default: this machine, with no JVM."),
    click.option("--conf", metavar="KEY=VALUE", multiple=True, help="Run on Spark, with this setting; repeatable."),
    click.option("--verbose", is_flag=True, help="Show Spark's log, and tracebacks."),
    json_flag,
)


@dataclass(frozen=True)
class CliOptions:
    """What a command was given besides its own arguments."""

    settings: dict[str, Any]  # only those that the user set
    conf: dict[str, str]

    @classmethod
    def current(cls) -> "CliOptions":
        context = click.get_current_context()
        given = [name for name in OPTIONS if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
        options = context.meta.get("options", {}) | context.meta.get("unset", {})
        options |= {name: parse_option(name, context.params[name]) for name in given}
        pairs = [*context.meta.get("conf", []), *context.params["conf"]]
        if not all("=" in pair for pair in pairs):
            raise UserError("--conf must be KEY=VALUE.")  # not repeated here: it may be a secret
        return cls(options, dict(pair.split("=", 1) for pair in pairs))
