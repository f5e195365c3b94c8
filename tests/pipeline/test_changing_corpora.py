"""The model test, on a feed and on tables that deltalake and PyIceberg write."""

import deltalake
import pytest
from pyiceberg.expressions import In

from tests.changing import SCHEMA, Feed, Table, as_table, assert_follows
from tests.support import iceberg_catalog


class Delta(Table):
    def __init__(self, folder):
        super().__init__()
        self.input = folder
        deltalake.DeltaTable.create(folder, SCHEMA, partition_by=["day"])

    def table(self):
        return deltalake.DeltaTable(self.input)

    def version(self):
        return self.table().version()

    def append(self, rows):
        deltalake.write_deltalake(self.input, as_table(rows), mode="append")

    def edit(self, rows):
        self.table().merge(as_table(rows), "s.id = t.id", "s", "t").when_matched_update_all().execute()

    def delete(self, ids):
        self.table().delete(f"id in ({', '.join(map(str, ids))})")

    def compact(self):
        self.table().optimize.compact()

    def restore(self, version):
        if self.past[version] != self.live:
            self.table().restore(version)


class Iceberg(Table):
    def __init__(self, folder):
        super().__init__()
        self.table = iceberg_catalog(folder).create_table("lake.corpus", SCHEMA)

    @property
    def input(self):
        return self.table.metadata_location

    def version(self):
        return self.table.current_snapshot().snapshot_id

    def append(self, rows):
        self.table.append(as_table(rows))

    def edit(self, rows):
        self.table.overwrite(as_table(rows), In("id", list(rows)))

    def delete(self, ids):
        self.table.delete(In("id", ids))

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())

    def restore(self, version):
        self.table.manage_snapshots().set_current_snapshot(version).commit()


@pytest.mark.parametrize(("kind", "seed"), [(Feed, 0), (Feed, 1), (Feed, 2), (Feed, 3), (Delta, 0), (Iceberg, 0)])
def test_on_this_machine(cli, tmp_path, kind, seed):
    assert_follows(kind(tmp_path / "corpus"), tmp_path, seed, cli)


@pytest.mark.parametrize("kind", [Feed, Delta, Iceberg])
def test_on_both_executors_in_turn(spark, cli, tmp_path, kind):
    assert_follows(kind(tmp_path / "corpus"), tmp_path, 9, cli, cores=(None, 2), rounds=1)
