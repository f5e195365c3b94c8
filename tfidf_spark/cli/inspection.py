"""The commands that never need Spark."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from tfidf_spark.cli.options import Command, json_flag
from tfidf_spark.cli.output import describe_new_documents, fitted, print_fields, print_json, print_table, printable, say
from tfidf_spark.errors import TfidfError
from tfidf_spark.settings import Settings, notes_on_options

if TYPE_CHECKING:
    from tfidf_spark.store.repository import Repository


def _repository(index: str) -> "Repository":
    from tfidf_spark.store.repository import Repository

    return Repository.at(index)


@click.command(cls=Command, epilog="index")
@click.argument("index")
@json_flag
def info(index: str, json: bool) -> None:
    """Show the current version and the history."""
    repository = _repository(index)
    manifest = repository.current()
    described, history = manifest.describe(repository.folder), repository.history(manifest)
    if json:
        print_json(described | {"history": history})
        return
    shown = ["version", "created", "model_id", "documents", "empty_documents", "repeated_ids", "terms", "nonzeros"]
    fields = {name: described[name] for name in [*shown, "vectors", "vocabulary", "changes"]}
    if described["snapshot"]:
        fields["snapshot"] = "{format} {version}".format(**described["snapshot"])
    if described["new_documents"]:
        fields["new documents"] = describe_new_documents(described)
    changed = Settings.stored(manifest.settings).differences(Settings())
    print_fields(fields | {"options": ", ".join(f"{name}={manifest.settings[name]}" for name in changed) or "defaults"})
    print(*(fitted(f"Note: {note}") for note in described["notes"]), "", sep="\n")
    rows = (
        [
            entry["version"],
            entry["created"][:16].replace("T", " "),
            entry["action"].replace("rollback", "back"),
            entry["documents"],
        ]
        + [entry[f"ids_{kind}"] for kind in ("added", "changed", "removed")]
        + ["yes" if entry["kept"] else "no"]
        for entry in history
    )
    print_table(["version", "created (UTC)", "action", "documents", "added", "changed", "removed", "kept"], rows)


@click.command(cls=Command, epilog='index --text "a yellow lemon"')
@click.argument("index")
@click.option("--id", help="A document of the index.")
@click.option("--text", help="Any text.")
@json_flag
def explain(index: str, id: str | None, text: str | None, json: bool) -> None:
    """Show how one document's weights come about."""
    from tfidf_spark.query.index import Index

    explanation = Index.open(index).explain(id, text=text)
    if json:
        print_json(asdict(explanation))
        return
    print_table(["term", "tf", "df", "idf", "tf × idf", "weight"], (row.values() for row in explanation.terms))
    print("", *explanation.formulas, sep="\n")
    if explanation.unknown:
        print(printable(f"Not in the vocabulary: {', '.join(explanation.unknown)}"))
    if not explanation.terms:
        say("The document has no term of the vocabulary.")


@click.command(cls=Command, epilog="index --output report.html")
@click.argument("index")
@click.option("--output", "-o", required=True, metavar="FILE.html", help="The page to write.")
@json_flag
def report(index: str, output: str, json: bool) -> None:
    """Write one HTML page on the health of the index."""
    from tfidf_spark.query.index import Index
    from tfidf_spark.query.report import write_report

    location = write_report(Index.open(index), output)
    if json:
        print_json({"report": location})
    else:
        print(printable(location))


@click.command(cls=Command, epilog="index", short_help="Check every kept version for damage.")
@click.argument("index")
@json_flag
def verify(index: str, json: bool) -> None:
    """Check the files, checksums and row counts of every kept version."""
    from tfidf_spark.store import verification

    problems = verification.verify(_repository(index))
    whole = not any(problems.values())
    if json:
        print_json(
            {"ok": whole, "versions": [{"version": number, "problems": found} for number, found in problems.items()]}
        )
    else:
        for number, found in problems.items():
            print(*(printable(f"version {number}: {problem}") for problem in found or ["whole"]), sep="\n")
    if not whole and not problems[max(problems)]:
        raise TfidfError(
            "The current version is whole, but an older one is damaged. It expires as updates add versions. "
            "`index --keep-versions 1` drops it now; the index remembers that, so raise it again afterwards."
        )
    if not whole:
        raise TfidfError("The index is damaged. Rebuild it with `index --full`, or `rollback` to a whole version.")


@click.command(cls=Command, epilog="index 6", short_help="Make an earlier version current again.")
@click.argument("index")
@click.argument("version", type=int, required=False)
@json_flag
def rollback(index: str, version: int | None, json: bool) -> None:
    """Make an earlier version current again; by default the one before."""
    from tfidf_spark.executors.local import LocalExecutor
    from tfidf_spark.pipeline import rollback as job

    repository = _repository(index)
    before = Settings.stored(repository.current().settings)
    with LocalExecutor() as executor:
        described = job.rollback(repository, version, executor).describe(repository.folder)
    now = Settings.stored(described["settings"])
    for note in notes_on_options(before.values(), now.values(), now.differences(before)):
        say(f"Note: {note}")
    if described["drift"]["model_changed"]:
        say(f"Note: The model changed: model_id is {described['model_id']} again.")
    if json:
        print_json(described)
    else:
        print_fields(
            {name: described[name] for name in ("version", "action", "model_id", "documents", "terms", "vectors")}
        )
