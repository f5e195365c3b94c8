from tfidf_spark.cli.main import main

main()
