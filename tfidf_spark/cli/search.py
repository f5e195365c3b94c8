"""The `search` command: one query in this process, or many as a job."""

from collections import defaultdict
from typing import Any

import click

from tfidf_spark.cli.jobs import TABLE_HELP, open_executor, other_documents, report_summary, top_flag
from tfidf_spark.cli.options import CliOptions, OptionCommand, input_flags, job_flags
from tfidf_spark.cli.output import print_json, print_table, say
from tfidf_spark.errors import UserError
from tfidf_spark.work_sizes import WorkSizes


@click.command(cls=OptionCommand, epilog='index "yellow lemon" --where country=KR')
@click.argument("index")
@click.argument("words", nargs=-1, metavar="[QUERY]")
@top_flag
@click.option(
    "--scoring", type=click.Choice(["bm25", "cosine"]), default="bm25", show_default=True, help="How to rank."
)
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Only rows with this kept value; repeatable.")
@click.option("--queries", multiple=True, metavar="INPUT...", help="Search for each of these texts, as a job.")
@click.option("--output", "-o", metavar="DIR", help=f"{TABLE_HELP} Needed with --queries.")
@input_flags()
@job_flags
def search(
    index: str,
    words: tuple[str, ...],
    top: int,
    scoring: str,
    where: tuple[str, ...],
    queries: tuple[str, ...],
    output: str | None,
    **given: Any,
) -> None:
    """List the documents that best match a query, or each of many."""
    options, wanted = CliOptions.current(), _values_by_column(where)
    inputs = other_documents("--queries", queries, words if queries or options.settings.get("table") else (), options)
    if inputs is None and len(words) != 1:
        raise UserError("Give one query, in quotes if it has several words, or --queries with a file of them.")
    if output is None and (inputs is not None or given["master"] or given["cores"] or options.conf):
        raise UserError("A search that runs as a job needs --output, for the result.")
    if output is None:
        from tfidf_spark.query.index import Index
        from tfidf_spark.text.scripts import advice_on_texts

        hits = (opened := Index.open(index)).search(words[0], top, scoring, wanted)
        _print_hits(hits, given["json"], bool(wanted))
        if not hits and (advice := advice_on_texts(words, opened.settings)):
            say(f"Note: {advice} That is an option of `index`.")
        return
    with open_executor(options, given) as executor:
        from tfidf_spark.pipeline import similar as job
        from tfidf_spark.query.index import Index

        source = job.single_query(words[0]) if inputs is None else inputs
        settings = {"text_column": "text", "id_column": "id"} if inputs is None else options.settings
        summary = job.search(Index.open(index), output, source, settings, top, scoring, executor, WorkSizes(), wanted)
    report_summary(summary, given["json"])


def _values_by_column(conditions: tuple[str, ...]) -> dict[str, list[str | None]]:
    values: dict[str, list[str | None]] = defaultdict(list)
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise UserError(f"--where must be COLUMN=VALUE; got {condition!r}.")
        values[name] += [value] if value else ["", None]
    return dict(values)


def _print_hits(hits: list[dict[str, Any]], as_json: bool, is_filtered: bool) -> None:
    if as_json:
        print_json(hits)
    elif hits:
        rows = ((hit | {"terms": ", ".join(hit["terms"])}).items() for hit in hits)
        cells = ([value if name == "id" else _shortened(value) for name, value in row] for row in rows)
        print_table(list(hits[0]), cells)
    else:
        say(f"No document{' that --where allows' if is_filtered else ''} has a term of the query.")


def _shortened(value: Any) -> Any:
    return value[:99] + "…" if isinstance(value, str) and len(value) > 100 else value
