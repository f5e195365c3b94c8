"""The commands that run tasks. Each imports what it needs when it runs, which keeps `--help` quick."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from tfidf_spark.cli.options import CliOptions, Command, OptionCommand, input_flags, job_flags, option_flags
from tfidf_spark.cli.output import describe_new_documents, print_fields, print_json, reporting, say
from tfidf_spark.errors import UserError
from tfidf_spark.settings import option_flag
from tfidf_spark.work_sizes import WorkSizes

if TYPE_CHECKING:
    from tfidf_spark.executors.interface import Executor

output_flag = click.option("--output", "-o", required=True, metavar="DIR", help="Folder for the result.")
TABLE_HELP = "Folder for the result, or a name that ends in .csv for one CSV file."
table_flag = click.option("--output", "-o", required=True, metavar="DIR", help=TABLE_HELP)
within_flag = click.option(
    "--within", multiple=True, metavar="COLUMN", help="Compare only rows that agree in this kept column; repeatable."
)
top_flag = click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many to list.")


@contextlib.contextmanager
def open_executor(options: CliOptions, given: Mapping[str, Any], reads_tables: bool = False) -> Iterator["Executor"]:
    from tfidf_spark.executors.choice import choose_executor
    from tfidf_spark.executors.spark.session import Launch

    reads_tables = reads_tables or bool(options.settings.get("table"))
    launch = Launch(given["master"], options.conf, reads_tables, owns_process=True, quiet=not given["verbose"])
    with reporting(given["verbose"]) as progress, choose_executor(launch, None, given["cores"], progress) as executor:
        yield executor


def _report(summary: Mapping[str, Any], as_json: bool, fields: Mapping[str, Any] | None = None) -> None:
    for note in summary["notes"]:
        say(f"Note: {note}")
    if as_json:
        print_json(summary)
    else:
        print_fields(fields or {name.replace("_", " "): value for name, value in summary.items() if name != "notes"})


def report_summary(summary: Any, as_json: bool) -> None:
    """A job's summary, with its counts beside its other fields."""
    groups = (value if name == "counts" else {name: value} for name, value in vars(summary).items())
    _report({name: value for group in groups for name, value in group.items()}, as_json)


@click.command(cls=OptionCommand, epilog="articles --output index --keep title --min-df 2")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@click.option("--output", "-o", required=True, metavar="INDEX", help="Folder of the index.")
@option_flags()
@click.option("--full", is_flag=True, help="Read everything again.")
@click.option("--purge", is_flag=True, help="Erase every trace of removed documents, and all older versions.")
@click.option("--allow-shrink", is_flag=True, help="Accept the loss of more than half of the documents.")
@job_flags
def index(inputs: tuple[str, ...], output: str, full: bool, purge: bool, allow_shrink: bool, **given: Any) -> None:
    """Build an index, or bring it up to date with the inputs.

    An index remembers its options, and a flag overrides one. `none` after its flag restores its default, except that
    `--norm none` means no norm. With --config, options missing from the file return to their defaults, but a frozen
    index stays frozen.
    """
    options = CliOptions.current()
    with open_executor(options, given, reads_tables=not inputs) as executor:
        from tfidf_spark.pipeline.build import build
        from tfidf_spark.pipeline.request import BuildRequest

        request = BuildRequest(inputs, output, options.settings, given["config"] is not None, full, purge, allow_shrink)
        summary = build(request, executor, WorkSizes()).describe()
    megabytes, drift = summary["bytes_read"] / 1e6, summary["drift"]
    ids = ", ".join(f"{drift[f'ids_{kind}']:,} {kind}" for kind in ("added", "changed", "removed"))
    fields = {
        "version": f"{summary['version']} ({f'ids: {ids}' if summary['committed'] else 'nothing changed'})",
        "model_id": summary["model_id"],
        "documents": summary["documents"],
        "empty documents": f"{summary['empty_documents']:,} ({summary['null_texts']:,} null)",
        "new documents": describe_new_documents(summary),
        "terms": summary["terms"],
        "nonzeros": summary["nonzeros"],
        "files": f"{summary['files_read']:,} read, {summary['files_reused']:,} reused",
        "text read": f"{megabytes:,.1f} MB in {summary['elapsed']:.1f} s, {megabytes / summary['elapsed']:,.1f} MB/s",
        "vectors": summary["vectors"],
        "vocabulary": summary["vocabulary"],
    }
    _report(summary, given["json"], fields)


@click.command(cls=OptionCommand, epilog="index new.csv --output vectors")
@click.argument("index")
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@output_flag
@click.option("--queries", is_flag=True, help="Write query vectors, whose dot product with a document's is its score.")
@input_flags()
@job_flags
def transform(index: str, inputs: tuple[str, ...], output: str, queries: bool, **given: Any) -> None:
    """Write vectors for other documents, under the index's model."""
    options = CliOptions.current()
    with open_executor(options, given) as executor:
        from tfidf_spark.pipeline import transform as job
        from tfidf_spark.query.index import Index

        summary = job.transform(Index.open(index), inputs, output, options.settings, queries, executor, WorkSizes())
    report_summary(summary, given["json"])


@click.command(cls=OptionCommand, epilog="index --output keywords.csv --top 5")
@click.argument("index")
@table_flag
@top_flag
@click.option("--by", metavar="COLUMN", help="List the terms that set each group of a kept column apart.")
@job_flags
def keywords(index: str, output: str, top: int, by: str | None, **given: Any) -> None:
    """Write the top terms of each document or group."""
    with open_executor(CliOptions.current(), given) as executor:
        from tfidf_spark.pipeline import keywords as job
        from tfidf_spark.query.index import Index

        summary = job.keywords(Index.open(index), output, top, by, executor, WorkSizes())
    report_summary(summary, given["json"])


@click.command(cls=OptionCommand, epilog="index --to new.csv --output matches.csv --top 1")
@click.argument("index")
@click.argument("more", nargs=-1, metavar="")
@table_flag
@click.option("--to", multiple=True, metavar="INPUT...", help="Match these documents to the index.")
@top_flag
@click.option(
    "--min-score",
    type=float,
    default=0.0,
    show_default=True,
    help="Least cosine to list, from 0 to 1; higher is faster.",
)
@within_flag
@input_flags()
@job_flags
def similar(
    index: str,
    more: tuple[str, ...],
    output: str,
    to: tuple[str, ...],
    top: int,
    min_score: float,
    within: tuple[str, ...],
    **given: Any,
) -> None:
    """Write the nearest documents by cosine, exactly."""
    options = CliOptions.current()
    others = other_documents("--to", to, more, options)
    with open_executor(options, given) as executor:
        from tfidf_spark.pipeline import similar as job
        from tfidf_spark.query.index import Index

        summary = job.similar(
            Index.open(index), output, others, options.settings, top, min_score, executor, WorkSizes(), within
        )
    report_summary(summary, given["json"])


def other_documents(flag: str, first: tuple[str, ...], more: tuple[str, ...], options: CliOptions) -> list[str] | None:
    """The inputs after a flag. A shell expands a glob to `more` of them; with --table there are none."""
    if first or options.settings.get("table"):
        return [*first, *more]
    if more or options.settings:
        raise UserError(
            f"{more[0] if more else option_flag(next(iter(options.settings)))} makes sense only with {flag}."
        )
    return None


@click.command(cls=Command, epilog="index --output groups.csv --within country")
@click.argument("index")
@table_flag
@click.option("--min-score", type=float, default=0.8, show_default=True, help="Least cosine that links two rows.")
@within_flag
@job_flags
def duplicates(index: str, output: str, min_score: float, within: tuple[str, ...], **given: Any) -> None:
    """Write the groups of documents that are equal or nearly so."""
    with open_executor(CliOptions.current(), given) as executor:
        from tfidf_spark.pipeline import duplicates as job
        from tfidf_spark.query.index import Index

        summary = job.duplicates(Index.open(index), output, min_score, within, executor, WorkSizes())
    report_summary(summary, given["json"])


@click.command(
    cls=Command,
    epilog="index --since 7 --output changed",
    short_help="Write what has changed since an earlier version.",
)
@click.argument("index")
@click.option("--since", required=True, metavar="VERSION", help="The copy's version_id or number; 0 lists all.")
@output_flag
@job_flags
def changes(index: str, since: str, output: str, **given: Any) -> None:
    """Write the rows that turn a copy of an earlier version into the current one."""
    with open_executor(CliOptions.current(), given) as executor:
        from tfidf_spark.pipeline import changes as job
        from tfidf_spark.query.index import Index

        summary = job.changes(Index.open(index), since, output, executor, WorkSizes())
    report_summary(summary, given["json"])


@click.command("warm-up", cls=Command)
def warm_up() -> None:
    """Compile the kernels now, so that the first run need not. Optional."""
    from tfidf_spark.cli import warm_up as job

    job.warm_up()
    say("The kernels are compiled.")
