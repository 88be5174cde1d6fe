# Takes the place of tests/tests.mk on a Mac.

.PHONY: test
test: all
	tests/darwin/canaries.sh $(B)
