import subprocess
import sys

import pytest

from tests.support import EXAMPLE, ROOT, files_in, write_parquet


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_parquet(tmp_path / "a.parquet", EXAMPLE).name


@pytest.mark.parametrize(
    ("content", "arguments", "phrases"),
    [
        (None, ["gone.parquet"], ["gone.parquet does not exist"]),
        (None, [], ["no input"]),
        (None, ["a.parquet", "--text-column", "body"], ["'body'", "'id', 'text'"]),
        (None, ["a.parquet", "--text-column", "id"], ["not text", "'id', 'text'"]),
        (None, ["a.parquet", "--min-df", "4"], ["no terms remain", "--min-df"]),
        (None, ["a.parquet", "--max-df", "2.0"], ["--max-df"]),
        (None, ["a.parquet", "--unheard-of"], ["--unheard-of"]),
        (b"PAR1 broken", ["b", "--format", "parquet"], ["Cannot read", "/b "]),
        (b"caf\xe9", ["b", "--format", "lines"], ["UTF-8", "--encoding"]),
        (b"", ["b", "--format", "lines"], ["no documents"]),
        (b"a b c", ["b", "--format", "lines"], ["No terms", "two or more"]),
        (b"the", ["b", "--format", "lines", "--stop-words", "english"], ["stop word"]),
        (b"min_dff = 2", ["a.parquet", "--config", "b"], ["min_dff", "min_df?"]),
        (b"min_df = ", ["a.parquet", "--config", "b"], ["--config"]),
    ],
)
def test_a_users_fault_publishes_nothing(cli, corpus, tmp_path, content, arguments, phrases):
    if content is not None:
        (tmp_path / "b").write_bytes(content)
    cli("index", *arguments, "--output", "index").assert_refused(*phrases)
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize("name", ["thesis.txt", "runs/monday/log", "manifests/app.yaml", "current"])
def test_a_folder_with_other_data_is_left_untouched(cli, corpus, tmp_path, name):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).write_text("mine")
    before = files_in(tmp_path)
    cli("index", corpus, "-o", "out").assert_refused("not an index")
    cli("index", corpus, "-o", corpus).assert_refused("is a file")
    cli("info", "out").assert_refused("no index")
    assert files_in(tmp_path) == before


def test_flags_override_one_option_and_a_config_replaces_all(spark, cli, corpus, tmp_path):
    def settings(*arguments):
        summary = cli("index", *arguments, "--json").json
        return [summary["settings"][name] for name in ("max_df", "lowercase", "max_features", "ngram_range")]

    assert settings(corpus, "-o", "index", "--max-df", 1, "--no-lowercase", "--max-features", 5) == [
        1,
        False,
        5,
        [1, 1],
    ]
    assert settings(corpus, "-o", "index", "--max-features", "none", "--ngram-range", 1, 2) == [1, False, None, [1, 2]]
    (tmp_path / "job.toml").write_text(
        f'inputs = ["{corpus}"]\noutput = "index"\nmax_df = 2\nmax_features = 3\n[conf]\nspark.x = true'
    )
    assert settings("--config", "job.toml", "--max-features", 4) == [2, True, 4, [1, 1]]
    assert [entry["version"] for entry in cli("info", "index", "--json").json["history"]] == [3, 2, 1]


def test_the_shipped_config_is_valid(cli, corpus):
    assert cli("index", corpus, "-o", "index", "--config", ROOT / "conf/job.toml", "--json").json["documents"] == 3


def test_users_text_cannot_drive_the_terminal_or_the_page(cli, corpus, tmp_path):
    hostile = "\x1b[0m[bold]<script>alert(1)</script>"
    write_parquet(tmp_path / corpus, [f"word {hostile} {hostile}", ""], [hostile, hostile])
    built = cli("index", corpus, "-o", "index", "--token-pattern", r"\S+")
    for result in (
        cli("search", "index", "word"),
        cli("explain", "index", "--id", hostile),
        cli("explain", "index", "--id", "x"),
        built,
    ):
        assert "\\x1b[0m[bold]<script>" in result.stdout + result.stderr
        assert "\x1b" not in result.stdout + result.stderr
    for _ in range(2):
        assert cli("report", "index", "-o", "report.html").status == 0
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    cli("report", "index", "-o", corpus).assert_refused("not an earlier report")


def test_rollback_needs_a_kept_version(cli, corpus):
    cli("index", corpus, "-o", "index")
    cli("rollback", "index").assert_refused("No earlier version")


def test_reading_commands_and_idle_runs_import_no_spark(cli, corpus):
    cli("index", corpus, "-o", "index")
    commands = [
        ["info", "index"],
        ["explain", "index", "--id", "0"],
        ["search", "index", "home"],
        ["verify", "index"],
        ["index", corpus, "-o", "index"],
    ]
    script = f"import sys\nfrom tfidf_spark.cli.main import run\nassert not any(map(run, {commands}))\n"
    script += "assert 'pyspark' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


REMEMBERED = {
    "--token-pattern": [r"\w+"], "--text-column": ["title"], "--keep": ["title"], "--id-column": ["title"],
    "--encoding": ["cp949"], "--delimiter": [";"], "--format": ["parquet"], "--quotes": [], "--binary": [],
    "--analyzer": ["char"], "--ngram-range": [1, 2], "--strip-accents": ["ascii"], "--stop-words": ["english"],
    "--tokenizer": ["unicode"], "--stemmer": ["english"], "--hash-features": [8], "--min-df": [2], "--max-df": [2],
    "--max-features": [2], "--weighting": ["bm25"], "--k1": [2], "--b": [0], "--keep-versions": [9], "--freeze": [],
}  # fmt: skip


def test_none_restores_the_default_of_every_option(cli, corpus, tmp_path):
    write_parquet(tmp_path / corpus, EXAMPLE, title=["one title", "two titles", "three titles"])
    index = ("index", corpus, "-o", "index", "--json")
    defaults = cli(*index).json["settings"]
    for number, (flag, values) in enumerate(REMEMBERED.items()):
        assert cli(*index, flag, *values).json["settings"] != defaults
        assert cli(*index, *([flag, "none"] if number % 2 else [f"{flag}=none"])).json["settings"] == defaults
    assert cli(*index, "--norm", "none").json["settings"]["norm"] is None
    assert "`--norm none` means no norm" in " ".join(cli("index", "--help").stdout.split())


def test_no_word_is_broken_on_a_narrow_terminal(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    corpus = write_parquet(tmp_path / "a.parquet", EXAMPLE, title=["a title of many words " * 4] * 3)
    assert cli("index", corpus, "-o", tmp_path / "index", "--keep", "title").status == 0
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    for command, *more in [["info"], ["search", "home"]]:
        lines = cli(command, tmp_path / "index", *more).stdout.splitlines()
        assert len(lines) > 10
        assert [line for line in lines if len(line) > 80 and str(tmp_path) not in line] == []
