PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLATFORMS := .platforms
PEERS := .venv-peers
EXAMPLE := conf/example.txt
INPUT ?= $(EXAMPLE)
OUTPUT ?= out/index
WITH_EXTRAS = $(if $(EXTRAS),[$(EXTRAS)])
PIP := $(BIN)/pip --quiet --disable-pip-version-check
OLDEST := .venv-oldest
NO_JVM := not spark and not system and not connectors and not platforms
OLDEST_PYTEST := JAVA_HOME="$(abspath $(OLDEST))/base/lib/jvm" PATH="$(abspath $(OLDEST))/bin:$$PATH" $(OLDEST)/bin/pytest -q
UV := $(BIN)/uv --quiet
CONDA_INSTALL := $(PIP) install py-rattler && $(BIN)/python scripts/install_conda.py

# spark-submit finds Python, and the Java of `make java`, on the path. A JAVA_HOME that is too old would outrank that.
export PATH := $(abspath $(BIN)):$(PATH)
IS_JAVA_17 = -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'
ifneq ($(JAVA_HOME),)
ifeq ($(shell "$(JAVA_HOME)/bin/java" $(IS_JAVA_17) && echo yes),)
unexport JAVA_HOME
endif
endif

.PHONY: run install java test test-local test-bounds test-spark test-system test-platforms test-oldest explore lint bench dist clean

run: install $(if $(MASTER),java)  ## Index INPUT into OUTPUT, with any OPTIONS; on Spark if MASTER is set.
	$(BIN)/tfidf-spark index "$(INPUT)" --output "$(OUTPUT)" $(if $(MASTER),--master "$(MASTER)" $(if $(filter $(EXAMPLE),$(INPUT)),--full)) $(OPTIONS)
	$(if $(filter $(EXAMPLE),$(INPUT)),$(BIN)/tfidf-spark explain "$(OUTPUT)" --id example.txt:1)

install: $(VENV)/.installed  ## With any EXTRAS=ko,s3.
	$(if $(EXTRAS),$(PIP) install --editable ".$(WITH_EXTRAS)")

java: | $(BIN)/pip  ## A private Java in the environment, unless the machine has version 17 or later.
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" $(IS_JAVA_17) || \
		{ $(CONDA_INSTALL) $(VENV)/java 'openjdk 25.*' && ln -sf ../java/lib/jvm/bin/java $(BIN)/java; }

test: $(VENV)/.dev install java  ## The tests without a JVM, beside those on Spark.
	$(MAKE) -j3 test-local test-bounds test-spark

test-spark: $(VENV)/.dev java
	$(BIN)/pytest -q -m "spark and not system"

test-local: $(VENV)/.dev  ## Needs no Java.
	$(BIN)/pytest -q -m "$(NO_JVM)"

test-bounds: $(VENV)/.dev  ## The tests of the kernels a second time, with bounds checks.
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -m "not spark" tests/text tests/core tests/ranking tests/kernels/test_term_table.py \
		tests/test_vectorizer*.py tests/test_drop_ins.py tests/pipeline/test_matching.py tests/sources/files/test_delimited_cuts.py

test-system test-platforms: EXTRAS = hdfs

test-system: $(VENV)/.dev dist java  ## A standalone cluster, killed runs, installs and a browser. Needs Linux and Chromium.
	$(BIN)/pytest -q -m system

test-platforms: $(VENV)/.dev dist java $(PLATFORMS)/.installed  ## YARN, HDFS, three object stores, Airflow and cron. Needs Linux.
	$(BIN)/pytest -q -m platforms

test-oldest: $(BIN)/uv  ## With the lowest version of each dependency: Spark 3.5.0, its connectors, Python 3.11 and Java 17.
	rm -rf $(OLDEST)
	$(CONDA_INSTALL) $(OLDEST)/base 'python 3.11.*' 'openjdk 17.*'
	$(UV) venv --allow-existing --python $(OLDEST)/base/bin/python $(OLDEST)
	grep -Eo '[][A-Za-z0-9_-]+>=[0-9.]+"' pyproject.toml | sed 's/\[.*\]//; s/>=/==/; s/"//' > $(OLDEST)/lowest.txt
	$(UV) pip install --python $(OLDEST) --compile-bytecode --constraint $(OLDEST)/lowest.txt --editable ".[test]"
	$(OLDEST_PYTEST) -k "not (fuzz or any_sequence or changing_corpora or (test_build and equals_scikit))"
	$(OLDEST_PYTEST) -m connectors

explore: $(VENV)/.dev  ## The property tests with fresh seeds, ROUNDS times. A failure prints how to repeat it.
	for round in $$(seq $(or $(ROUNDS),1)); do \
		$(BIN)/pytest -q -m "hypothesis and not spark" --hypothesis-profile explore || exit; \
	done

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev install java $(PEERS)/.installed  ## CORPUS=parquet-folder, or a seeded one of MEGABYTES=1000. CASES=all times every feature.
	$(PIP) install --editable ".[bench]"
	$(BIN)/python -m benchmarks $(CASES) $(if $(CORPUS),--corpus "$(CORPUS)") $(if $(MEGABYTES),--megabytes $(MEGABYTES)) $(OPTIONS)

dist: $(VENV)/.base  ## The wheel; the code for --py-files; the code and its dependencies (and EXTRAS=ko,s3) for --archives.
	rm -rf dist build
	$(PIP) wheel --no-deps --wheel-dir dist .
	cp dist/*.whl dist/tfidf_spark.zip
	$(PIP) install --no-warn-conflicts --target build/environment "$$(echo dist/*.whl)$(WITH_EXTRAS)"
	rm -rf build/environment/pyspark* build/environment/py4j* build/environment/bin  # the cluster has its own
	cd build/environment && find matplotlib numba pandas scipy sklearn -name tests -prune -exec rm -r {} +
	cd build/environment && $(abspath $(BIN))/python -S -m tfidf_spark warm-up
	tar -cf - -C build/environment . | gzip -1 > dist/environment.tar.gz
	rm -rf build

clean:
	rm -rf .venv $(OLDEST) $(PEERS) $(PLATFORMS) build dist out
	find . -name __pycache__ -prune -exec rm -r {} +

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable .
	touch $@

$(VENV)/.installed: $(VENV)/.base
	$(BIN)/tfidf-spark warm-up
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(UV) pip install --python $(VENV) --compile-bytecode --editable ".[dev]"
	touch $(VENV)/.base $@

$(BIN)/uv: | $(BIN)/pip
	$(PIP) install uv

$(PLATFORMS)/.installed: $(BIN)/uv
	$(CONDA_INSTALL) $(PLATFORMS) minio-server 'nodejs 26.*' $$(go version 2>/dev/null | grep -Eq 'go1\.(2[7-9]|[3-9][0-9])' || echo go-nocgo)
	PATH="$(abspath $(PLATFORMS))/bin:$$PATH" npm install --silent --no-audit --no-fund --no-update-notifier \
		--ignore-scripts --prefix $(PLATFORMS)/azurite azurite@3.38
	PATH="$(abspath $(PLATFORMS))/bin:$$PATH" GOBIN="$(abspath $(PLATFORMS))/bin" GOTOOLCHAIN=local CGO_ENABLED=0 \
		go install -gcflags='all=-N -l' -ldflags='-s -w' github.com/fsouza/fake-gcs-server@v1.56.1
	$(UV) venv --clear --python $(BIN)/python $(PLATFORMS)/airflow
	$(UV) pip install --python $(PLATFORMS)/airflow 'apache-airflow-core==3.*' apache-airflow-providers-apache-spark
	touch $@

# These peers have no build for Python 3.15 yet, and want an older pandas.
$(PEERS)/.installed: $(BIN)/uv
	$(CONDA_INSTALL) $(PEERS)/base 'python 3.14.* *_cp314'
	$(UV) venv --allow-existing --python $(PEERS)/base/bin/python $(PEERS)
	$(UV) pip install --python $(PEERS) --compile-bytecode pyarrow sp-matmul-rs 'string-grouper>=0.7'
	touch $@
