# make test-kernels [KERNELS=6.1] [KERNEL_HOSTS=t2-yama1] [KERNEL_TESTS=brief] [PYTEST_FLAGS=...]
# runs the suites on Debian's kernels under qemu. See docs/hosts.md.

KERNELS ?= 6.1 6.12 newest
KERNEL_HOSTS ?= t1-yama0 t1-yama1 t2-yama0 t2-yama1
KERNEL_TESTS ?= usual

# Each of these depends on the current build of its series.
kernel_package_6.1 = linux-image-amd64
kernel_package_6.12 = linux-image-6.12-amd64
kernel_package_newest = linux-image-amd64 trixie-backports

.PHONY: test-kernels

$(B)/kernels/%/vmlinuz: tests/kernels/unpack.sh tests/kernels/init.sh
	$< $(@D) $(kernel_package_$*)

test-kernels: all test-programs $(KERNELS:%=$(B)/kernels/%/vmlinuz)
	$(SUITE_ENV) $(PYTHON) tests/kernels/run.py --kernels $(KERNELS) --hosts $(KERNEL_HOSTS) \
		--tests $(KERNEL_TESTS) -- $(PYTEST_FLAGS)
