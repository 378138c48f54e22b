# Each target does its own set-up, in .venv/ and build/. It needs a C compiler and Python 3.11+.
#
#   make demo [DATA=DIR]   train a GCN, on a generated graph or on the one in DIR
#   make test [ARGS=...]   the C and Python tests, on each instruction set; ARGS go to pytest
#   make sanitize          the same under ASan and UBSan, without the long training runs
#   make packaging         install by wheel, git URL and CMake, and use each result
#   make lint, make format
#   make bench [ONLY=...]  time Wherry beside its peers

PYTHON ?= python3
JOBS ?= $(shell nproc)
PEERS ?= build/peers
ISAS ?= baseline $(shell grep -qsw avx2 /proc/cpuinfo && echo avx2)

BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q --numprocesses=$(JOBS) --maxprocesses=8 --dist=worksteal
C_FILES = $(shell find $(wildcard include src python/ext tests examples) \
                       -name '*.[ch]' -o -name '*.inc')
MAKEFLAGS += --no-print-directory

.PHONY: build demo test sanitize packaging lint format bench clean
.NOTPARALLEL:

# $(call compile,FOLDER,PREFIX) builds in FOLDER, and installs the extension in PREFIX/wherry.
define compile
MAKEFLAGS=-s $(BIN)/cmake --build $(1) --parallel $(JOBS)
@rm -f $(2)/wherry/_C.abi3.so
@$(BIN)/cmake --install $(1) --component python --prefix $(2)
endef

# $(call suites,FOLDER,ENVIRONMENT) runs the C tests of FOLDER, and pytest in ENVIRONMENT.
define suites
@set -e; for isa in $(ISAS); do \
    echo "== $(1), WHERRY_ISA=$$isa"; export WHERRY_ISA=$$isa WHERRY_BUILD="$(CURDIR)/$(1)"; \
    $(BIN)/ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error; \
    $(2) $(PYTEST) --capture=sys -m 'not packaging and not slow' $(ARGS); \
done
endef

# Leaves `import wherry` working in .venv, from the sources in python/.
build: build/release/Makefile
	$(call compile,build/release,python)

demo: build
	$(BIN)/python -m wherry demo $(if $(DATA),"$(DATA)")

test: build .venv/test.txt
	$(call suites,build/release)
	@echo '== the long training runs, on the best instruction set'
	@WHERRY_NUM_THREADS=1 $(PYTEST) -m slow $(ARGS) || [ $$? = 5 -a -n '$(if $(ARGS),some)' ]

# Python is not instrumented, so ASan is preloaded, with the C++ library that SciPy throws
# through. Python never frees everything: leaks are for the C tests to find.
sanitize: export ASAN_OPTIONS := allocator_may_return_null=1
sanitize: export UBSAN_OPTIONS := print_stacktrace=1
sanitize: build/sanitize/Makefile .venv/test.txt
	@rm -rf build/sanitize/site && mkdir build/sanitize/site
	@cp -R python/wherry build/sanitize/site
	$(call compile,build/sanitize,build/sanitize/site)
	$(call suites,build/sanitize,PYTHONPATH="$(CURDIR)/build/sanitize/site" PYTHONMALLOC=malloc \
	    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	    ASAN_OPTIONS=$(ASAN_OPTIONS):detect_leaks=0)

packaging: .venv/build.txt .venv/test.txt .venv/lint.txt .venv/packaging.txt
	$(PYTEST) -m packaging tests/test_packaging.py $(ARGS)

lint: build/release/Makefile .venv/lint.txt
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(C_FILES)
	@MAKEFLAGS=-s $(BIN)/cmake --build build/release --target cmake_check_build_system
	@echo clang-tidy; echo $(filter %.c,$(C_FILES)) | \
	    xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p build/release

format: .venv/lint.txt
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(C_FILES)

bench: build $(PEERS)/bin/python
	PYTHONPATH=python $(PEERS)/bin/python -m bench $(ONLY)

clean:
	rm -rf .venv build python/wherry/_C.abi3.so python/wherry/_blas

$(PEERS)/bin/python:
	PYTHON="$(PYTHON)" sh bench/install-peers.sh $(PEERS)

build/sanitize/Makefile: OPTIONS := -DWHERRY_SANITIZE=address,undefined,float-cast-overflow \
                                    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG='-O1 -g1'
build/release/Makefile build/sanitize/Makefile: Makefile .venv/build.txt
	$(BIN)/cmake -S . -B $(@D) -G 'Unix Makefiles' --log-level=WARNING $(OPTIONS) \
	    -DWHERRY_PYTHON=ON -DWHERRY_VENDOR_BLAS=ON -DWHERRY_TESTS=ON \
	    -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
	    -DCMAKE_COMPILE_WARNING_AS_ERROR=$(if $(filter true,$(CI)),ON,OFF) \
	    -DCMAKE_TARGET_MESSAGES=OFF -DCMAKE_INSTALL_MESSAGE=NEVER
	@touch $@

.venv/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed")'
	$(PYTHON) -m venv .venv
	@for site in .venv/lib/python*/site-packages; do echo ../../../../python > $$site/wherry.pth; done
	@touch $@

# One dependency group of pyproject.toml. The build group gets the wheel's requirements too.
.venv/%.txt: pyproject.toml .venv/created
	@$(BIN)/python -c 'import tomllib; toml = tomllib.load(open("$<", "rb")); \
	    extra = toml["build-system"]["requires"] if "$*" == "build" else []; \
	    print(*toml["dependency-groups"]["$*"], *extra, sep="\n")' > $@.new
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -r $@.new
	@mv $@.new $@
