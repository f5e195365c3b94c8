"""The manual's `sh` and `python` blocks run, and it names every option."""

import re
import shlex

import pytest

from tests.support import EXAMPLE, ROOT, made_up_texts, write_parquet
from tfidf_spark import build_index
from tfidf_spark.cli.main import commands

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_examples_run(executor, cli, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    has_spark = type(executor).__name__ == "SparkExecutor"
    write_parquet(tmp_path / "articles/a.parquet", EXAMPLE * 2, title=["my home"] * 6, label=[0, 1, 1] * 2)
    (tmp_path / "new.csv").write_text("id,text,label\nnew,a lemon at home,0\n")
    names = {}
    for language, code in BLOCK.findall(PAGES[page]):
        if "pyspark" in code and not has_spark:
            continue
        if language == "python":
            # The shared session's JVM has another working directory.
            exec(re.sub(r'\.(parquet|save|load)\("', rf'.\1("{tmp_path}/', code), names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = cli(*arguments)
            assert (program, result.status) == ("tfidf-spark", 0), result.stderr


def test_the_readme_shows_what_explain_prints(executor, cli, tmp_path):
    cli("index", ROOT / "conf/example.txt", "-o", tmp_path)
    result = cli("explain", tmp_path, "--id", "example.txt:1")
    assert (result.status, result.stdout in PAGES["README.md"]) == (0, True)


def test_every_flag_is_documented():
    manual = "".join(PAGES.values())
    flags = [flag for command in commands.commands.values() for flag in command.params if flag.opts[0].startswith("--")]
    assert [
        flag.name for flag in flags if not any(name in manual for name in [flag.opts[0], *flag.secondary_opts])
    ] == []


def test_the_qdrant_recipe_over_missed_nights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [*made_up_texts(200), "yellow lemon"]
    write_parquet(tmp_path / "articles/0.parquet", texts)
    build_index("articles", "index", weighting="bm25", hash_features=2**20, freeze=True, deleted_column="gone")
    recipe = {}
    exec(next(code for language, code in BLOCK.findall(PAGES["syncing.md"]) if language == "python"), recipe)
    for night in range(1, 8):
        ids, gone = [night, 10 * night + 10, 300 + night], [False, True, False]
        write_parquet(
            tmp_path / f"articles/{night}.parquet", [f"edited {texts[night]}", None, f"newword{night}"], ids, gone=gone
        )
        index = build_index("articles", "index", purge=night == 6)
        if night in (1, 4, 7):
            assert recipe["sync"](index, recipe["client"]) == {1: 3, 4: 9, 7: 201}[night]
            assert recipe["client"].count("articles").count == len(index)
            for query in (f"newword{night}", "edited", texts[10 * night + 10] + " lemon"):
                found, hits = recipe["search"](index, recipe["client"], query), index.search(query, len(index))
                scores = {hit["id"]: hit["score"] for hit in hits}
                assert [point.score for point in found] == pytest.approx(list(scores.values())[:10], rel=1e-5)
                assert [point.score for point in found] == pytest.approx(
                    [scores[point.payload["id"]] for point in found], rel=1e-5
                )
                assert found
    (tmp_path / "more.csv").write_text("id,text\n999,makes all ids text\n")
    index = build_index(["articles", "more.csv"], "index")
    assert "The type of the ids changed from int64 to " in index.info["notes"][-1]
    assert recipe["sync"](index, recipe["client"]) == recipe["client"].count("articles").count == len(index)
    recipe["client"].close()


def test_every_json_key_is_documented(cli, tmp_path):
    corpus, index = write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index"
    printed = [cli("index", corpus, "-o", index, "--json", "--min-df", count).json for count in (1, 2)]
    for command, *more in [
        ["keywords"],
        ["similar"],
        ["duplicates"],
        ["report"],
        ["search", "home"],
        ["transform", corpus],
        ["changes", "--since", 0],
    ]:
        printed.append(cli(command, index, *more, "-o", tmp_path / command, "--json").json)
    for command, *more in [["info"], ["explain", "--id", 0], ["verify"], ["rollback"]]:
        printed.append(cli(command, index, *more, "--json").json)
    keys = {key for summary in [*printed, printed[0]["drift"]] for key in summary}
    assert [key for key in sorted(keys) if f"`{key}`" not in PAGES["terms.md"]] == []


@pytest.mark.parametrize("name", commands.commands)
def test_help_fits_a_terminal_and_has_an_example_that_parses(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(name, "--help").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert commands.commands[name].make_context(name, shlex.split(lines[-1])[2:]).args == []
