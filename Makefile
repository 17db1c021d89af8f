PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
SWEEP := $(BIN)/python -m launcher -m pipeline=orig,opt batchsize=1,3
SANDBOX := $(BIN)/python slurm/sandbox
# More workers than a small machine has cores, since the fault tests mostly wait for Slurm.
PYTEST_ARGS ?= -n 4 --dist worksteal
# The release whose Slurm `make test-slurm` uses: trixie has 24.11, and forky 26.05.
DEBIAN ?= trixie
SLURM_TESTS ?= tests/slurm
# The quick tests of every layer. None needs Slurm, MPI, a compiler or a browser.
FAST := tests/analysis tests/readers tests/test_docs.py tests/test_names.py \
	$(patsubst %,tests/report/test_%.py,formats terminal) \
	$(patsubst %,tests/launcher/test_%.py,amendments placement planning reconcile slurm_texts) \
	$(patsubst %,tests/nightly/test_%.py,clock history rounds)

.PHONY: run run-slurm test test-fast test-slurm lint format packages bytecode

run: $(VENV)
	$(SWEEP)

# A sandbox that was already up is used and left up. Its nodes share this machine's cores, so jobs take turns.
run-slurm: $(VENV)
	@$(SANDBOX) check 2>/dev/null || .ci/install-packages slurm
	@set -e; \
	if ! selection=$$($(SANDBOX) env 2>/dev/null); then \
		trap '$(SANDBOX) down' EXIT; trap 'exit 130' HUP INT TERM; \
		selection=$$($(SANDBOX) up); \
	fi; \
	eval "$$selection"; set -x; $(SWEEP) sweep.parallel=1

test: bytecode packages
	$(BIN)/python -m pytest $(PYTEST_ARGS)

test-fast: $(VENV)
	$(BIN)/python -m pytest $(FAST) -n auto --maxprocesses 8 --dist worksteal -q

test-slurm: bytecode
	.ci/with-debian $(DEBIAN) sh -c 'dpkg-query --show slurmctld && exec "$$@"' - \
		$(BIN)/python -m pytest $(SLURM_TESTS) $(PYTEST_ARGS)

lint: $(VENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The tests start the launcher thousands of times. Under PYTHONDONTWRITEBYTECODE, each would compile it anew.
bytecode: $(VENV)
	@$(BIN)/python -m compileall -q launcher analysis jobs

# Debian 12 has no Apptainer. Without one, the tests of containers skip.
packages: $(VENV)
	@.ci/install-packages slurm mpi build browser stacks profile shells
	@command -v apptainer >/dev/null || test -x .venv/apptainer/bin/apptainer || \
		micromamba create --yes --quiet --prefix $(CURDIR)/.venv/apptainer --channel conda-forge apptainer || true

$(VENV): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,workloads]'
	@touch $@
