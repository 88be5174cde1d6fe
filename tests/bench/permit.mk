# As in: make bench-permit PERMIT_FLAGS='--rounds 5 --megabytes 10'
PERMIT_FLAGS ?=

.PHONY: bench-permit
bench-permit: all test-programs
	$(SUITE_ENV) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/permit.py $(PERMIT_FLAGS)

bench: $(if $(SECTIONS),,bench-permit)
