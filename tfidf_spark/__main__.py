import os
import sys

if sys.path[0] == os.getcwd():  # a file there, such as tokenize.py, must not stand in for a standard module
    sys.path.append(sys.path.pop(0))

from tfidf_spark.cli.main import main

main()
