"""The `report` command: one HTML file with no scripts and no links to anything."""

import contextlib

import jinja2
import numpy as np

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.query import charts
from tfidf_spark.query.health import examine
from tfidf_spark.query.index import Index
from tfidf_spark.settings import Settings
from tfidf_spark.storage.locations import locate, storage_of
from tfidf_spark.store.folder import Folder, hidden_name
from tfidf_spark.store.repository import Repository
from tfidf_spark.text.scripts import advice_on_texts

_SIGNATURE = b'<meta name="generator" content="tfidf-spark">'


def write_report(index: Index, path: str) -> str:
    location = locate(path)
    _refuse_other_data(location)
    page = _render(index)
    parent, _, name = location.rpartition("/")
    folder, scratch = Folder(parent or "/."), hidden_name()
    try:
        folder.write(name, page.encode(), scratch)
    finally:
        folder.delete_tree(scratch)
    return location


def _refuse_other_data(location: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        info = storage_of(location).stat(location)
        if info:
            with storage_of(location).open(location) as file:
                if not info.size or _SIGNATURE in file.read(1024):
                    return
        raise UserError(f"The output {location} exists and is not an earlier report. Choose another name.")


def _render(index: Index) -> str:
    manifest, model = index.stored.manifest, index.model
    with index.reading():
        health = examine(index.stored, model)
    history = Repository(index.stored.folder).history(manifest)
    versions, seconds = [entry["version"] for entry in history][::-1], manifest.seconds
    drawn = {
        "lengths": charts.histogram(health.lengths, "tokens in the vocabulary", "documents"),
        "df": charts.log_histogram(model.vocabulary.df, "documents that hold the term", "terms"),
        "steps": seconds and charts.bars(list(seconds), list(seconds.values()), "step", "seconds"),
        "history": len(history) > 1
        and charts.bars(
            list(map(str, versions)), [entry["documents"] for entry in history][::-1], "version", "documents"
        ),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": "{:,}".format, "share": lambda part, whole: f"{part / max(whole, 1):.1%}"}
    options = {name: manifest.settings[name] for name in index.settings.differences(Settings())}
    return environment.get_template("report.html").render(
        info=manifest.describe(index.stored.folder)
        | {"notes": list(filter(None, dict.fromkeys([*manifest.notes, _advice(model)])))},
        health=health,
        charts=drawn,
        history=history,
        options=options,
        all_nonzeros=int(model.vocabulary.df.sum()),
        stored_bytes=sum(file.size for file in index.stored.stored_files()),
    )


def _advice(model: Model) -> str | None:
    """Advice on the tokenizer, from terms sampled by their counts, as the last run may have read no text."""
    counts = np.cumsum(model.vocabulary.total)
    drawn = np.searchsorted(counts, np.linspace(0, counts[-1], 200))
    return advice_on_texts([term or "" for term in model.terms(drawn)], model.settings)
