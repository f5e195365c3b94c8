"""The product from outside: installed, on a terminal, under Spark Connect, and in a browser."""

import os
import pty
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support import EXAMPLE_WEIGHTS, ROOT, made_up_texts, write_parquet
from tests.system.processes import ENVIRONMENT, Started, free_port, is_listening, run, spark_flags, wait_for

pytestmark = pytest.mark.system
EXAMPLE_FILE = ROOT / "conf/example.txt"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_from_a_clean_install(tmp_path, source):
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = tmp_path / "venv/bin"
    clean = {
        "env": {
            "PATH": f"{scripts}:{os.path.dirname(shutil.which('java', path=ENVIRONMENT['PATH']))}:/usr/bin:/bin",
        },
        "cwd": tmp_path,
    }
    installed = run(
        scripts / "pip",
        "install",
        next(ROOT.glob("dist/*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}",
        **clean,
    )
    assert installed.status == 0, installed.stderr

    def command(*arguments):
        return run(scripts / "tfidf-spark", *arguments, **clean)

    assert command("warm-up").status == 0
    steps = ["Counting terms", "Reducing document frequencies", "Writing vectors"]
    for where, first_steps in [
        ([], ["Listing the inputs"]),
        (["--master", "local"], ["Listing the inputs", "Starting Spark"]),
    ]:
        built = command("index", EXAMPLE_FILE, "-o", "index", "--full", *where)
        assert [line[20:] for line in built.stderr.splitlines() if "Note:" not in line] == first_steps + steps
    explained = command("explain", "index", "--id", "example.txt:1", "--json").json
    assert {row["term"]: row["weight"] for row in explained["terms"]} == pytest.approx(EXAMPLE_WEIGHTS)
    for arguments in [
        ("index", EXAMPLE_FILE, "-o", "index", "--stemmer", "english"),
        ("rollback", "index"),
        ("info", "index"),
        ("verify", "index"),
        ("transform", "index", EXAMPLE_FILE, "-o", "t"),
        ("keywords", "index", "-o", "k"),
        ("similar", "index", "-o", "s"),
        ("duplicates", "index", "-o", "d.csv"),
        ("changes", "index", "--since", 0, "-o", "c"),
        ("search", "index", "lemon"),
        ("report", "index", "-o", "report.html"),
    ]:
        assert command(*arguments, "--json").json
    command("index", EXAMPLE_FILE, "-o", "other", "--tokenizer", "ko").assert_refused('pip install ".[ko]"')
    command("info", "s3://bucket/index").assert_refused('pip install ".[s3]"')


def test_make_needs_no_java_and_installs_one_for_spark(tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("java"):
            (tools / program.name).symlink_to(program)
    checkout = tmp_path / "checkout"
    assert run("git", "clone", ROOT, checkout).status == 0
    make = ("env", "-u", "JAVA_HOME", "-u", "MAKEFLAGS", f"PATH={tools}", "make", "run", f"PYTHON={sys.executable}")
    for arguments in ([], ["MASTER=local[*]"]):
        result = run(*make, *arguments, cwd=checkout)
        assert (result.status, "0.55890191" in result.stdout) == (0, True), result
        assert "warn" not in result.stderr.lower()
        assert (checkout / ".venv/java").exists() == ("Starting Spark" in result.stderr) == bool(arguments)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    command = ["tfidf-spark", "index", EXAMPLE_FILE, "-o", tmp_path / "index"]
    with (
        subprocess.Popen(command, stderr=terminal, stdout=subprocess.PIPE, env=ENVIRONMENT | {"TERM": "xterm"}) as job,
        open(screen, "rb", 0) as output,
    ):
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012  (how a terminal says that it is closed)
            while True:
                shown += output.read(4096)
        assert b"documents" in job.stdout.read()
    assert "Counting terms" in shown.decode()
    assert "━" in shown.decode()


def test_the_estimator_and_the_job_under_spark_connect(tmp_path):
    chosen = [
        "tests/ml",
        "tests/pipeline/test_build.py::test_the_bits_do_not_depend_on_how_the_work_is_cut",
        "tests/executors/test_executors.py",
        "-m",
        "spark",
    ]
    port = free_port()
    conf = {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port, "ui.enabled": "false"}
    server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", "local[2]"]
    with Started("spark-submit", *server, *spark_flags(conf | {"sql.shuffle.partitions": 2}), cwd=tmp_path):
        wait_for(lambda: is_listening(port))
        result = run(
            sys.executable, "-m", "pytest", "-q", "--tb=short", *chosen, env={"TEST_CONNECT_PORT": str(port)}, cwd=ROOT
        )
    assert result.status == 0, result.stdout[-6000:]


def test_the_report_in_a_browser(tmp_path):
    hostile = "<img/src=x/onerror=document.title='hacked'>"
    texts = [f"{text} {hostile}" if text else "" for text in made_up_texts(500)]
    corpus = write_parquet(tmp_path / "<b>.parquet", texts, [f"{hostile}{row}" for row in range(500)])
    for options in ([], ["--min-df", 2]):
        assert (
            run("tfidf-spark", "index", corpus, "-o", tmp_path / "index", "--token-pattern", r"\S+", *options).status
            == 0
        )
    assert run("tfidf-spark", "report", tmp_path / "index", "-o", tmp_path / "report.html").status == 0
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert (requests, messages, page.locator("img, script").count()) == ([page.url], [], 0)
        assert page.locator("#common td").first.inner_text() == hostile
        assert hostile in page.locator("#empty").inner_text()
        assert page.locator("#history tr").count() == 3
        assert [chart.bounding_box()["height"] > 200 for chart in page.locator("svg").all()] == [True] * 4
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
