# filters.c checks the compiled filters against the lists of names that they were made from.
$(B)/unit-tests: $(call objects,tools/filters/allowlists.c tools/filters/groups.c)
$(B)/unit-tests: LIBS += $$($(PKG_CONFIG) --libs libseccomp)
