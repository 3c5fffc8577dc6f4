# `make demo` and `make test` install what they need: Debian packages, and a .venv in this folder.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
# The wheel of test-package is built with these too, so that ccache has its objects.
RELEASE_OPTIONS := -DCMAKE_BUILD_TYPE=Release -DSTRETTO_STRICT=$(if $(CI),ON,OFF)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
CONFIGURE := cmake -S . -G Ninja -DPython_EXECUTABLE=$(BIN)/python --log-level=WARNING

# Before 16, Clang cannot compile libstdc++'s ranges.
CLANG ?= 19
FUZZ_SECONDS ?= 10
SEEDS ?= 100000
GPU_PYTHON ?= python3.12
PYTHONS ?= 3.10 3.11 3.12 3.13
KINDS := torch servers browser examples gpu slow
PYTEST := python -m pytest -q --dist worksteal

.PHONY: demo check test test-gpu gpu-bundle servers clang build programs instrumented test-sanitized test-package \
        test-matrix test-libraries wheels simulate fuzz lint format reference docs bench benchmark benchmark-search clean
.SECONDARY:

# The demo's packages download while the core compiles.
demo: .venv/has-build
	$(MAKE) --no-print-directory -j 2 build .venv/has-demo
	python examples/digits.py

test: programs .venv/has-test servers
	build/release/stretto-tests --gtest_brief=1
	$(PYTEST) -n 2

# The tests that need no torch, server, browser or root. A file that is marked as a whole is not even
# imported, since its packages may be absent.
check: build .venv/has-check
	cmake --build build/release --target stretto-tests
	build/release/stretto-tests --gtest_brief=1
	$(PYTEST) -n 3 -m 'not ($(subst $() , or ,$(KINDS)))' $$(grep -L '^pytestmark' tests/python/test_*.py)

# It uses the torch that .venv has, which must be a build for CUDA.
test-gpu: build .venv/has-check .venv/has-torch
	python -m pytest -q tests/python/gpu
	python benchmarks/gpu.py

gpu-bundle: .venv/has-build
	tools/gpu-bundle $(GPU_PYTHON)

# The tests of clusters and object stores need root, and are skipped without it.
servers:
	tools/install-packages chromium
ifeq ($(shell id -u),0)
	tools/install-packages iproute2 libfuse2
	tools/slurm-sandbox -- true
	test -d build/s3 || ! command -v micromamba >/dev/null || micromamba create -qy -p $(CURDIR)/build/s3 -c conda-forge minio-server
endif

# Leaves an editable install in .venv. It is compiled as pip would, in case Python may not cache.
build: build/release/build.ninja
	cmake --build build/release --target _core_stub stretto-agent stretto stretto_api
	cmake --install build/release --component python --prefix python >/dev/null
	cmake --install build/release --component native --prefix .venv >/dev/null
	python -m compileall -q python

# The C++ tests, the simulator and the benchmarks.
programs: build
	cmake --build build/release

simulate: programs
	build/release/stretto-sim --seeds $(SEEDS)

clang:
	tools/install-packages clang-$(CLANG) libclang-rt-$(CLANG)-dev

# One build, with ASan, UBSan and libFuzzer's coverage, serves the C++ tests and the fuzzers.
instrumented: clang .venv/has-build
	$(CONFIGURE) -B build/instrumented -DCMAKE_CXX_COMPILER=clang++-$(CLANG) -DCMAKE_CXX_FLAGS=-g1 -DSTRETTO_PYTHON=OFF \
	  -DSTRETTO_TESTS=ON -DSTRETTO_FUZZ=ON -DSTRETTO_SANITIZE=ON
	cmake --build build/instrumented --target stretto-tests fuzz-journal fuzz-wire

# The tests take minutes in this build, so two processes share them.
test-sanitized: instrumented
	seq 0 1 | xargs -P 2 -I {} env GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX={} build/instrumented/stretto-tests --gtest_brief=1

fuzz: instrumented programs
	build/release/fuzz-corpus build/instrumented/corpus
	cd build/instrumented && for name in journal wire; do ./fuzz-$$name -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_funcs=0 -print_final_stats=1 corpus/$$name || exit; done

# ccache goes by the compiler's name, and the back end's default is not CMake's.
test-package: .venv/has-build
	CXX=$${CXX:-c++} CMAKE_ARGS='$(RELEASE_OPTIONS)' tools/check-package

# ROWS chooses among those of tools/test-matrix.
test-matrix: build
	tools/test-matrix $(ROWS)

# It installs other libraries, into an environment of their own. LIBRARY=flaml chooses one.
test-libraries: build
	tools/install-packages iproute2
	tools/test-libraries -k '$(LIBRARY)'

wheels: .venv/has-build
	tools/build-wheels $(PYTHONS)

lint: build .venv/has-test .venv/has-lint
	git ls-files '*.cpp' '*.h' | xargs clang-format --dry-run --Werror
	ruff format --check
	ruff check
	mypy
	tools/check-layers
	tools/tidy

format: .venv/has-lint
	git ls-files '*.cpp' '*.h' | xargs clang-format -i
	ruff check --fix-only --quiet
	ruff format

reference: build
	stretto reference >docs/reference.md

# To read it: python -m http.server --directory build/site
docs: build .venv/has-docs
	NO_MKDOCS_2_WARNING=1 mkdocs build --strict

# The figures go to build/figures. A call that was cut off goes on where it was.
bench:
	$(MAKE) -j1 --keep-going benchmark benchmark-search

benchmark: programs .venv/has-benchmark
	tools/install-packages iproute2 chromium
	python benchmarks/run_all.py system

benchmark-search: programs build/peers/ready
	tools/install-packages iproute2
	build/peers/bin/python benchmarks/run_all.py search --tables $(TABLES)

# The other tuners need older releases of pandas and more, so they have an environment of their own.
build/peers/ready: pyproject.toml | .venv/ready
	$(BIN)/python -m venv build/peers
	cp .venv/lib/python*/site-packages/stretto.pth build/peers/lib/python*/site-packages
	$(BIN)/python -m pip --python build/peers/bin/python install --quiet --group search-benchmark
	$(BIN)/python -m pip --python build/peers/bin/python install --quiet --no-deps syne-tune neural-pipeline-search ifbo
	touch $@

clean:
	rm -rf .venv build python/stretto/_core.* python/stretto/stretto-agent

build/release/build.ninja: .venv/has-build
	$(CONFIGURE) -B build/release $(RELEASE_OPTIONS) -DSTRETTO_TESTS=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON

# One for each of pyproject.toml's dependency groups.
.venv/has-%: pyproject.toml | .venv/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

.venv/ready:
	tools/install-packages g++ ccache libgtest-dev libssl-dev python3-dev python3-venv git
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	echo "$(CURDIR)/python" >"$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/stretto.pth"
	touch $@
