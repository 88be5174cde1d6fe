# As in: make bench-network NETWORK_FLAGS='--mebibytes 64 --connections 500'
NETWORK_FLAGS ?=

.PHONY: bench-network
bench-network: all test-programs
	$(SUITE_ENV) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/network.py $(NETWORK_FLAGS)
