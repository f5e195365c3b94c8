"""Reindex nightly with Airflow 3.

It needs apache-airflow-providers-apache-spark, the connection `spark_default`, and on Airflow's workers a checkout at
HOME in which `make install dist EXTRAS=hdfs` has run. Copy its dist/environment.tar.gz to the place on HDFS below.
"""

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
        application_args=["hdfs:///corpus/articles", "--output", "hdfs:///indexes/articles"],
        archives="hdfs:///apps/tfidf-spark/environment.tar.gz#environment",
        deploy_mode="client",  # the driver runs here, so the task's log is the job's
        conf={
            "spark.pyspark.driver.python": f"{HOME}/.venv/bin/python",
            "spark.pyspark.python": "python3",
            "spark.executorEnv.PYTHONPATH": "environment",
            "spark.executor.memoryOverhead": "1g",  # for each core
        },
        retries=2,  # a failed run changes nothing, so trying again is safe
        retry_delay=timedelta(minutes=10),
    )
