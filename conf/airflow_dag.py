"""Reindex nightly with Airflow 3. Needs apache-airflow-providers-apache-spark and the connection `spark_default`."""

from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

HOME = "/opt/tfidf-spark"

with DAG(
    "tfidf_index", schedule="30 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1
):
    SparkSubmitOperator(
        task_id="index",
        application=f"{HOME}/jobs/index.py",
        application_args=["s3://corpus/articles", "--output", "s3://indexes/articles"],
        archives=f"{HOME}/dist/environment.tar.gz#environment",
        properties_file=f"{HOME}/conf/spark-cluster.conf",
        retries=2,  # a failed run changes nothing, so trying again is safe
        retry_delay=timedelta(minutes=10),
    )
