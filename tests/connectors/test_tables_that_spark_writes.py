"""Deletion vectors and position deletes, as Spark's own connectors write them. Iceberg has none yet for Spark 4.3."""

import os
import sys
from urllib.request import urlopen

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

from tests.changing import Table, as_table, assert_follows
from tests.support import ROOT
from tfidf_spark import Index, build_index

pytestmark = pytest.mark.connectors
JARS = [
    "io/delta/delta-spark_2.12/3.2.0",
    "io/delta/delta-storage/3.2.0",
    "org/apache/iceberg/iceberg-spark-runtime-3.5_2.12/1.10.1",
]
MERGE_ON_READ = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ("delete", "update", "merge"))


def fetched(jar):
    """By Python, as a private Java does not know a proxy's certificate."""
    path = ROOT / ".platforms/jars" / f"{'-'.join(jar.split('/')[-2:])}.jar"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with urlopen(f"https://repo1.maven.org/maven2/{jar}/{path.name}") as answer:
            path.write_bytes(answer.read())
    return str(path)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"], folder = sys.executable, tmp_path_factory.mktemp("lake")
    conf = {
        "spark.jars": ",".join(map(fetched, JARS)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(folder),
        "spark.sql.warehouse.dir": str(folder / "db"),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.merge.materializeSource": "none",
        "spark.sql.shuffle.partitions": "1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=conf).getOrCreate()
    yield session, folder / "db"
    session.stop()


class BySql(Table):
    def __init__(self, lake, name, clauses):
        super().__init__()
        self.spark, self.name, self.input, self.saw_deletes = lake[0], name, lake[1] / name.rpartition(".")[2], False
        self.spark.sql(f"create table {name} (id long, text string, day string) {clauses}")

    def frame(self, rows):
        return self.spark.createDataFrame(as_table(rows).to_pylist(), "id long, text string, day string").coalesce(1)

    def append(self, rows):
        self.frame(rows).writeTo(self.name).append()

    def edit(self, rows):
        self.frame(rows).createOrReplaceTempView("edits")
        self.spark.sql(f"merge into {self.name} t using edits s on s.id = t.id when matched then update set *")

    def delete(self, ids):
        self.spark.sql(f"delete from {self.name} where id in ({', '.join(map(str, ids))})")
        self.saw_deletes |= self.has_deletes()


class Delta(BySql):
    def __init__(self, lake, name, mapping):
        properties = f"'delta.enableDeletionVectors' = true, 'delta.columnMapping.mode' = '{mapping}'"
        super().__init__(lake, name, f"using delta partitioned by (day) tblproperties ({properties})")

    def version(self):
        return deltalake.DeltaTable(self.input).version()

    def has_deletes(self):
        return len(pa.table(deltalake.DeltaTable(self.input).deletion_vectors())) > 0

    def compact(self):
        self.spark.sql(f"optimize {self.name}")

    def restore(self, version):
        self.spark.sql(f"restore table {self.name} to version as of {version}")


class Iceberg(BySql):
    def __init__(self, lake, name, format_version):
        properties = f"'format-version' = '{format_version}', {MERGE_ON_READ}"
        super().__init__(lake, f"ice.db.{name}", f"using iceberg partitioned by (day) tblproperties ({properties})")

    def version(self):
        return StaticTable.from_metadata(str(self.input)).current_snapshot().snapshot_id

    def has_deletes(self):
        return self.spark.table(f"{self.name}.delete_files").count() > 0

    def compact(self):
        self.spark.sql(
            f"call ice.system.rewrite_data_files(table => '{self.name}', options => map('rewrite-all', 'true'))"
        )

    def restore(self, version):
        self.spark.sql(f"call ice.system.set_current_snapshot('{self.name}', {version})")


@pytest.mark.parametrize(("kind", "variant", "seed"), [(Delta, "none", 1), (Iceberg, 2, 2), (Iceberg, 3, 3)])
def test_the_index_follows_the_table(lake, cli, tmp_path, kind, variant, seed):
    table = kind(lake, f"followed_{seed}", variant)
    assert_follows(table, tmp_path, seed, cli, cores=(None, 2, 2), rounds=1)
    assert table.saw_deletes


@pytest.mark.parametrize(("kind", "variant"), [(Delta, "name"), (Delta, "id"), (Iceberg, 2)])
def test_a_delete_reads_no_file_and_columns_go_by_their_identity(lake, tmp_path, kind, variant):
    def run(**options):
        return build_index(table.input, tmp_path / "index", cores=2, **options)

    table = kind(lake, f"evolved_{variant}", variant)
    table.append({id: (f"text number{id}", "mon") for id in range(4)})
    run(keep="day")
    table.delete([1])
    assert (run().info["files_read"], run().ids, run().info["committed"]) == (0, [0, 2, 3], False)
    for change in ("rename column text to body", "rename column day to weekday", "add columns (text string)"):
        table.spark.sql(f"alter table {table.name} {change}")
    index = run(text_column="body", keep=["weekday", "text"])
    assert index.columns.to_pydict() == {"id": [0, 2, 3], "weekday": ["mon"] * 3, "text": [None] * 3}
    assert index.vocabulary == ["number0", "number2", "number3", "text"]


@pytest.mark.parametrize(("kind", "variant"), [(Delta, "name"), (Iceberg, 2)])
def test_a_table_by_its_name_in_the_catalog(lake, cli, tmp_path, kind, variant):
    def run(*options):
        summary = cli("index", "--table", table.name, "-o", tmp_path, "--json", *options).json
        return summary["committed"], sorted(Index.open(tmp_path).ids)

    table = kind(lake, f"named_{variant}", variant)
    table.append({id: (f"text number{id}", "mon") for id in range(4)})
    first = table.version()
    assert [run(), run()] == [(True, [0, 1, 2, 3]), (False, [0, 1, 2, 3])]
    assert Index.open(tmp_path).info["snapshot"] == {"format": kind.__name__.lower(), "version": first}
    table.delete([1])
    assert [run(), run(), run("--full"), run("--sublinear-tf")] == [
        (each, [0, 2, 3]) for each in (True, False, True, True)
    ]
    table.restore(first)
    assert run() == (True, [0, 1, 2, 3])
    for change in ("rename column text to body", "rename column day to text"):  # no new snapshot in Iceberg
        table.spark.sql(f"alter table {table.name} {change}")
    assert (run()[0], Index.open(tmp_path).vocabulary) == (True, ["mon"])
    table.spark.sql(f"create or replace temporary view shown as select * from {table.name}")
    assert [cli("index", "--table", "shown", "-o", tmp_path, "--json").json["committed"] for _ in "ab"] == [True, True]
