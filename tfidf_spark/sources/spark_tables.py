"""A table of Spark's catalog as a source."""

from typing import TYPE_CHECKING, Any

from tfidf_spark.errors import UserError, first_line
from tfidf_spark.settings import Settings
from tfidf_spark.sources.spark_frames import SparkFrameSource

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class SparkTableSource(SparkFrameSource):
    def __init__(self, session: "SparkSession", name: str, settings: Settings) -> None:
        from pyspark.errors import AnalysisException

        try:
            _ = session.read.table(name).schema  # from here on, the name is known to be nothing but a name
            # The snapshot is taken first. If the table moves on in between, the next run reads it again.
            snapshot = _snapshot(session, name)
            frame = session.read.table(name)
        except AnalysisException as error:
            raise UserError(f"Cannot read --table {name}: {first_line(error)}") from None
        super().__init__(frame, settings, name)
        self.snapshot = snapshot


def _snapshot(session: "SparkSession", name: str) -> dict[str, Any] | None:
    """What tells this state of a Delta or Iceberg table from every other. Views and other tables have none."""
    from pyspark.errors import PySparkException

    try:
        described = {row[0]: row[1] for row in session.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()}
        kind = str(described.get("Provider")).lower()
        if kind not in ("delta", "iceberg") or "View Text" in described:
            return None
        session.catalog.refreshTable(name)  # Iceberg's catalog would answer from its cache
        if kind == "delta":
            (detail,) = session.sql(f"DESCRIBE DETAIL {name}").select("id").collect()
            history = session.sql(f"DESCRIBE HISTORY {name} LIMIT 1")
            ((version, time),) = history.selectExpr("version", "unix_millis(timestamp)").collect()
            return {"format": kind, "version": version, "state": f"{detail.id} {time}"}
        # A change of the schema, or a rollback, writes a metadata file but no snapshot.
        last = session.read.table(f"{name}.metadata_log_entries").collect()[-1]
        state = f"{last.file} {session.conf.get('spark.wap.branch', '')}".strip()
        return {"format": kind, "version": last.latest_snapshot_id, "state": state}
    except PySparkException:  # as for a branch, or without the right to see the history
        return None
