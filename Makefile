PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXAMPLE := conf/example.txt
INPUT ?= $(EXAMPLE)
OUTPUT ?= out/index
DIST_EXTRAS := $(if $(EXTRAS),[$(EXTRAS)])
PIP := $(BIN)/pip --quiet --disable-pip-version-check

# spark-submit finds Python, and the Java of `make java`, on the path. A JAVA_HOME that is too old would outrank that.
export PATH := $(abspath $(BIN)):$(PATH)
IS_JAVA_17 = -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'
ifneq ($(JAVA_HOME),)
ifeq ($(shell "$(JAVA_HOME)/bin/java" $(IS_JAVA_17) && echo yes),)
unexport JAVA_HOME
endif
endif

.PHONY: run install java test test-local test-system test-spark35 explore lint bench dist clean

run: install $(if $(MASTER),java)  ## Index INPUT into OUTPUT, with any OPTIONS; on Spark if MASTER is set.
	$(BIN)/tfidf-spark index "$(INPUT)" --output "$(OUTPUT)" $(if $(MASTER),--master "$(MASTER)" $(if $(filter $(EXAMPLE),$(INPUT)),--full)) $(OPTIONS)
	$(if $(filter $(EXAMPLE),$(INPUT)),$(BIN)/tfidf-spark explain "$(OUTPUT)" --id example.txt:1)

install: $(VENV)/.installed

java: | $(BIN)/pip  ## A private Java in the environment, unless the machine has version 17 or later.
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" $(IS_JAVA_17) || { $(PIP) install py-rattler && $(BIN)/python scripts/install_java.py; }

test: test-local java  ## The tests without a JVM, then those on Spark.
	$(BIN)/pytest -q -m "spark and not system"

test-local: $(VENV)/.dev  ## Needs no Java. The kernels run a second time, with bounds checks.
	$(BIN)/pytest -q -m "not spark and not system and not connectors"
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -m "not spark" tests/text tests/core tests/ranking tests/kernels/test_term_table.py tests/test_vectorizer*.py

test-system: $(VENV)/.dev dist java  ## Clusters, an S3 server, killed runs, installs and a browser. Needs Linux and Chromium.
	$(BIN)/pytest -q -m system

test-spark35:  ## With pyspark 3.5 in an environment of its own: the tests on Spark, and on its connectors' tables.
	$(MAKE) .venv-spark35/.dev java VENV=.venv-spark35 PIN="'pyspark==3.5.*'"
	PATH="$(abspath .venv-spark35/bin):$$PATH" .venv-spark35/bin/pytest -q -m "spark and not system"
	PATH="$(abspath .venv-spark35/bin):$$PATH" .venv-spark35/bin/pytest -q -m connectors

explore: $(VENV)/.dev  ## The property tests with fresh seeds, ROUNDS times. A failure prints how to repeat it.
	for round in $$(seq $(or $(ROUNDS),1)); do \
		$(BIN)/pytest -q -m "hypothesis and not spark" --hypothesis-profile explore || exit; \
	done

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev install java  ## CORPUS=parquet-folder, or a seeded one of MEGABYTES=1000. CASES=all times every feature.
	$(BIN)/python -m benchmarks $(CASES) $(if $(CORPUS),--corpus "$(CORPUS)") $(if $(MEGABYTES),--megabytes $(MEGABYTES)) $(OPTIONS)

dist: $(VENV)/.base  ## The wheel; the code for --py-files; the code and its dependencies (and EXTRAS=ko,s3) for --archives.
	rm -rf dist build
	$(PIP) wheel --no-deps --wheel-dir dist .
	cp dist/*.whl dist/tfidf_spark.zip
	$(PIP) install --no-warn-conflicts --target build/environment "$$(echo dist/*.whl)$(DIST_EXTRAS)"
	rm -rf build/environment/pyspark* build/environment/py4j* build/environment/bin  # the cluster has its own
	tar -cf - -C build/environment . | gzip -1 > dist/environment.tar.gz
	rm -rf build

clean:
	rm -rf .venv .venv-spark35 build dist out
	find . -name __pycache__ -prune -exec rm -r {} +

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --upgrade pip  # older resolvers fail on s3fs beside moto

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable . $(PIN)
	touch $@

$(VENV)/.installed: $(VENV)/.base
	$(BIN)/tfidf-spark warm-up
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable ".[dev]" $(PIN)
	touch $(VENV)/.base $@
