.PHONY: check-presets
check-presets: $(B)/cagectl
	@tools/check-presets.sh $< tests/frozen-presets
