"""Where bytes live: a POSIX file system, an object store or HDFS, behind one interface."""
