"""`tfidf-spark duplicates` for spark-submit, with the same arguments."""

from tfidf_spark.cli.main import main

if __name__ == "__main__":
    main("duplicates")
