PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXAMPLE := conf/example.txt
INPUT ?= $(EXAMPLE)
OUTPUT ?= out/index
DIST_EXTRAS := $(if $(EXTRAS),[$(EXTRAS)])

.PHONY: run install test test-system test-spark35 lint bench dist java clean

run: install  ## Index INPUT into OUTPUT, with any OPTIONS. By default, index and explain the worked example.
	$(BIN)/tfidf-spark index "$(INPUT)" --output "$(OUTPUT)" $(OPTIONS)
	$(if $(filter $(EXAMPLE),$(INPUT)),$(BIN)/tfidf-spark explain "$(OUTPUT)" --id example.txt:1)

install: $(VENV)/.installed

test: $(VENV)/.dev | java  ## The suite, then the kernels again with bounds checks.
	$(BIN)/pytest -q
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/numba-checked $(BIN)/pytest -q tests/text tests/core tests/test_vectorizer.py

test-system: $(VENV)/.dev dist | java  ## Clusters, an S3 server, killed runs, installs and a browser. Needs Linux and Chromium.
	$(BIN)/pytest -q -m system

test-spark35: | java  ## The suite on pyspark 3.5, in an environment of its own.
	$(MAKE) test VENV=.venv-spark35 PIN="'pyspark==3.5.*'"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev install  ## CORPUS=parquet-folder, or a seeded one of MEGABYTES=1000. CASES=all times every feature.
	$(BIN)/python -m benchmarks $(CASES) $(if $(CORPUS),--corpus "$(CORPUS)") $(if $(MEGABYTES),--megabytes $(MEGABYTES)) $(OPTIONS)

dist: $(VENV)/.base  ## The wheel; the code for --py-files; the code and its dependencies (and EXTRAS=ko,s3) for --archives.
	rm -rf dist build
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/*.whl dist/tfidf_spark.zip
	$(BIN)/pip install --quiet --target build/environment "$$(echo dist/*.whl)$(DIST_EXTRAS)"
	rm -rf build/environment/pyspark* build/environment/py4j* build/environment/bin  # the cluster has its own
	tar -cf - -C build/environment . | gzip -1 > dist/environment.tar.gz
	rm -rf build

clean:
	rm -rf .venv .venv-spark35 build dist out *.egg-info

java:
	@"$(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || { \
	echo 'Java 17 or later is needed: `apt install default-jre-headless` or `brew install openjdk@17`.' >&2; exit 1; }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$@ install --quiet --upgrade pip  # older resolvers fail on s3fs beside moto

$(VENV)/.base: pyproject.toml | java $(BIN)/pip
	$(BIN)/pip install --quiet --editable . $(PIN)
	touch $@

$(VENV)/.installed: $(VENV)/.base | java
	$(BIN)/tfidf-spark warm-up
	touch $@

$(VENV)/.dev: pyproject.toml | java $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]" $(PIN)
	touch $(VENV)/.base $@
