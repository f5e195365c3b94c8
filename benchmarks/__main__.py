"""python -m benchmarks [CASE...] [--corpus PARQUET]"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import builds, changing, drop_in, matching, shuffle, uses
from benchmarks.bench import Bench
from benchmarks.corpus import generate
from benchmarks.headline import PEERS, headline
from benchmarks.measure import print_header

cases = {
    case.__name__: case
    for case in [drop_in.vectorizer, *uses.CASES, *matching.CASES, *builds.CASES, *changing.CASES, shuffle.shuffle]
}
parser = argparse.ArgumentParser(description="Time tfidf-spark beside its peers, and print a Markdown table.")
parser.add_argument("cases", nargs="*", help=f"headline (the default), all, or some of: {' '.join(cases)}")
parser.add_argument("--corpus", type=Path, help="Parquet file or folder with the columns id and text")
parser.add_argument("--megabytes", type=float, default=1000, help="of the seeded corpus that is made without --corpus")
parser.add_argument("--sample", type=Path, help="Parquet file of texts for the cases that run in one process")
parser.add_argument("--queries", type=Path, help="Parquet file of search queries, in the column text")
parser.add_argument("--large", type=Path, help="a corpus of ten times the size, for the case scale")
parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="for headline")
arguments = parser.parse_args()
chosen = ["headline", *cases] if arguments.cases == ["all"] else arguments.cases or ["headline"]
if unknown := set(chosen) - {"headline", *cases}:
    parser.error(f"unknown case: {unknown.pop()}")

with tempfile.TemporaryDirectory(prefix="tfidf-bench-") as folder:
    work = Path(folder)
    corpus = (
        arguments.corpus.resolve() if arguments.corpus else generate("english", arguments.megabytes, work / "corpus")
    )
    bench = Bench(corpus, work, arguments.sample, arguments.queries, arguments.large)
    print_header()
    for name in chosen:
        headline(bench, arguments.peers) if name == "headline" else cases[name](bench)
