# The Python and Node packages. `make packages` leaves both in $(B)/packages.

.PHONY: packages test-bindings lint-bindings

BINDINGS = $(abspath $(B))/bindings
PACKAGES = $(abspath $(B))/packages
NODE_TOOLS = $(BINDINGS)/node_modules/.bin
WHEEL = $(PACKAGES)/cage_exec-$(VERSION)-py3-none-any.whl
TARBALL = $(PACKAGES)/cage-exec-$(VERSION).tgz

$(BINDINGS)/installed: tests/bindings/package.json
	install -Dm644 -t $(@D) $<
	cd $(@D) && npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	@touch $@

# Each is built in a copy, as the tools write beside the source.
$(WHEEL): bindings/python/pyproject.toml $(wildcard bindings/python/cage_exec/*) LICENSE
	rm -rf $(BINDINGS)/python && mkdir -p $(BINDINGS)/python
	cp -R bindings/python/. LICENSE $(BINDINGS)/python
	cd $(BINDINGS)/python && $(PYTHON) -m build --wheel --no-isolation --outdir $(@D) >build.log
	@test -f $@ || { echo 'pyproject.toml needs version $(VERSION).' >&2; exit 1; }

$(TARBALL): $(wildcard bindings/node/*.json bindings/node/src/*) LICENSE $(BINDINGS)/installed
	rm -rf $(BINDINGS)/node && mkdir -p $(BINDINGS)/node $(@D)
	cp -R bindings/node/. LICENSE $(BINDINGS)/node
	cd $(BINDINGS)/node && $(NODE_TOOLS)/tsc && npm pack --silent --pack-destination $(@D)
	@test -f $@ || { echo 'package.json needs version $(VERSION).' >&2; exit 1; }

packages: $(WHEEL) $(TARBALL)

test-bindings: all test-programs packages
	CAGE_TEST_WHEEL='$(WHEEL)' CAGE_TEST_TARBALL='$(TARBALL)' $(call pytest,bindings)

JAVASCRIPT = $(call sources,*.mjs) $(call sources,*.cjs) $(call sources,*.js)

lint-bindings: $(BINDINGS)/installed
	@cp tests/bindings/eslint.config.mjs $(BINDINGS)
	@$(NODE_TOOLS)/eslint --max-warnings 0 --config $(BINDINGS)/eslint.config.mjs $(JAVASCRIPT)
	@$(NODE_TOOLS)/prettier --log-level warn --print-width 100 --check $(JAVASCRIPT) \
		$(call sources,*.ts)
	@$(NODE_TOOLS)/tsc --project bindings/node --noEmit --typeRoots $(BINDINGS)/node_modules/@types
