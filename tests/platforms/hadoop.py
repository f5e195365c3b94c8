"""Hadoop's own daemons on loopback: a NameNode, a DataNode, a ResourceManager and a NodeManager."""

import contextlib
import os
import shutil
import venv
from pathlib import Path
from xml.sax.saxutils import escape

import pyspark

from tests.support import ROOT
from tests.system.processes import ENVIRONMENT, Started, free_port, is_listening, run, wait_for

SPARK_HOME = Path(pyspark.__file__).parent
USER = "indexer"  # who submits; the daemons run as another
_QUICK = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]
_SERVER = "org.apache.hadoop.{}.server.{}"


class Hadoop(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.conf = folder, folder / "conf"
        self.conf.mkdir()
        self.ports = {name: free_port() for name in ("hdfs", "data", "yarn", "node")}
        java = Path(shutil.which("java", path=ENVIRONMENT["PATH"])).resolve()
        venv.create(folder / "bare")
        # It does nothing unless a test names a fault.
        shutil.copy(ROOT / "tests/system/faults/sitecustomize.py", next(folder.glob("bare/lib/*/site-packages")))
        self.env = {
            "HADOOP_CONF_DIR": str(self.conf),
            "HADOOP_HOME": str(folder),
            "JAVA_HOME": str(java.parents[1]),
            "PATH": f"{folder}/bare/bin:/usr/bin:/bin",
        }
        self._java = [java, *_QUICK, "-Xmx512m", "-cp", f"{self.conf}:{SPARK_HOME}/jars/*:{_server_jars(java)}"]
        self._configure()

    def start_hdfs(self):
        formatted = run(*self._java, _SERVER.format("hdfs", "namenode.NameNode"), "-format", env=self.env)
        assert formatted.status == 0, formatted.stderr[-3000:]
        self._start("hdfs", "namenode.NameNode", "hdfs")
        self._start("hdfs", "datanode.DataNode", "data")
        from hdfs_native import Client

        superuser = Client(config_dir=str(self.conf))
        wait_for(lambda: _takes_files(superuser))
        superuser.set_permission("/", 0o777)

    def start_yarn(self):
        self._start("yarn", "resourcemanager.ResourceManager", "yarn")
        self._start("yarn", "nodemanager.NodeManager", "node")

    def submitting(self, folder, **more):
        """The variables of a machine that has Spark, with the site's defaults. Without those, no job would start."""
        options = " ".join(_QUICK)
        defaults = {
            "yarn.jars": f"local:{SPARK_HOME}/jars/*",
            "yarn.populateHadoopClasspath": "false",
            "yarn.maxAppAttempts": 1,
            "yarn.report.interval": "200ms",
            "yarn.scheduler.heartbeat.interval-ms": 200,
            "executor.instances": 1,
            "ui.enabled": "false",
            "shuffle.service.enabled": "false",
            **{f"{role}.extraJavaOptions": options for role in ("driver", "executor", "yarn.am")},
            **{f"{role}.SPARK_LOCAL_IP": "127.0.0.1" for role in ("executorEnv", "yarn.appMasterEnv")},
            **more,
        }
        folder.mkdir(exist_ok=True)
        (folder / "spark-defaults.conf").write_text(
            "".join(f"spark.{key} {value}\n" for key, value in defaults.items())
        )
        spark = {"SPARK_HOME": str(SPARK_HOME), "SPARK_CONF_DIR": str(folder), "HADOOP_USER_NAME": USER}
        return self.env | spark | {"PATH": f"{SPARK_HOME}/bin:{self.env['PATH']}"}

    def log_of(self, mark):
        """What the driver printed in cluster mode, if its environment had this mark."""
        scripts = self.folder.glob("logs/*/*_000001/launch_container.sh")
        return "".join(path.with_name("stdout").read_text() for path in scripts if mark in path.read_text())

    def _start(self, project, name, port):
        daemon = self.enter_context(Started(*self._java, _SERVER.format(project, name), env=self.env, cwd=self.folder))
        wait_for(lambda: is_listening(self.ports[port]) or daemon.process.poll() is not None)
        assert daemon.process.poll() is None, daemon.result().stderr[-3000:]

    def _configure(self):
        def addresses(*names):
            return {name: f"127.0.0.1:{free_port()}" for name in names}

        port, folder, manager, node = self.ports, self.folder, "yarn.resourcemanager", "yarn.nodemanager"
        queue = "yarn.scheduler.capacity"
        sites = {
            "core": {
                "fs.defaultFS": f"hdfs://127.0.0.1:{port['hdfs']}",
                "hadoop.tmp.dir": folder / "data",
                "fs.permissions.umask-mode": "027",
            },
            "hdfs": {
                "dfs.replication": 1,
                "dfs.datanode.hostname": "127.0.0.1",
                "dfs.datanode.address": f"127.0.0.1:{port['data']}",
                "dfs.namenode.datanode.registration.ip-hostname-check": "false",
                **addresses("dfs.namenode.http-address", "dfs.datanode.http.address", "dfs.datanode.ipc.address"),
            },
            "yarn": {
                f"{manager}.hostname": "127.0.0.1",
                f"{manager}.address": f"127.0.0.1:{port['yarn']}",
                **addresses(
                    *(f"{manager}.{each}.address" for each in ("scheduler", "resource-tracker", "admin", "webapp"))
                ),
                f"{manager}.nodemanagers.heartbeat-interval-ms": 100,
                f"{node}.hostname": "127.0.0.1",
                f"{node}.address": f"127.0.0.1:{port['node']}",
                **addresses(f"{node}.localizer.address", f"{node}.webapp.address"),
                f"{node}.force.path": self.env["PATH"],  # containers do not inherit the daemon's path
                f"{node}.log-dirs": folder / "logs",
                f"{node}.resource.memory-mb": 16384,
                f"{node}.vmem-check-enabled": "false",
                f"{node}.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
                f"{queue}.root.queues": "default",
                f"{queue}.root.default.capacity": 100,
                f"{queue}.maximum-am-resource-percent": 1,
            },
        }
        for name, values in sites.items():
            entries = (
                f"<property><name>{key}</name><value>{escape(str(value))}</value></property>"
                for key, value in values.items()
            )
            (self.conf / f"{name}-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
        (self.conf / "log4j2.properties").write_text(
            "rootLogger.level=warn\nrootLogger.appenderRef.a.ref=a\n"
            "appender.a.type=Console\nappender.a.name=a\nappender.a.target=SYSTEM_ERR\n"
        )


def _server_jars(java):
    """pyspark has Hadoop's client. Its own copy of Ivy fetches the servers of the same version."""
    version = next(SPARK_HOME.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
    folder = ROOT / f".platforms/hadoop-{version}"
    ivy = [java, "-jar", next(SPARK_HOME.glob("jars/ivy-*.jar")), "-cache", ROOT / ".platforms/ivy", "-notransitive"]
    for group, name, revision in [
        ("org.apache.hadoop", "hadoop-client-minicluster", version),
        *(("org.bouncycastle", f"bc{part}-jdk18on", "1.82") for part in ("prov", "pkix", "util")),
    ]:
        if not (jar := folder / f"{name}.jar").exists():
            fetched = run(
                *ivy,
                "-dependency",
                group,
                name,
                revision,
                "-confs",
                "master",
                "-retrieve",
                f"{folder}/[artifact].[ext]",
            )
            assert jar.exists(), fetched
    return f"{folder}/*"


def _takes_files(client):
    with contextlib.suppress(Exception):  # until the DataNode has registered
        with client.create(f"/ready-{os.urandom(4).hex()}") as file:
            file.write(b"x")
        return True
    return False
