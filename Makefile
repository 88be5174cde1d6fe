VERSION = 0.1.0

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
FISHDIR ?= $(DATADIR)/fish/vendor_completions.d
PKG_CONFIG ?= pkg-config
# The flags in $(1), if the compiler knows them all.
if_known = $(shell $(CC) -Werror $(1) -E - </dev/null >/dev/null 2>&1 && echo $(1))
# A launch runs most code once, so small code is quick code. But "rep movs", by which GCC would then
# copy structs on x86-64, adds a thirtieth to a launch. Each sibling call would copy an epilogue.
SMALLER := $(call if_known,-Oz -fno-tree-sra -fno-caller-saves -fno-move-loop-invariants) \
	$(call if_known,-fno-optimize-sibling-calls) \
	$(call if_known,-malign-data=abi -mstringop-strategy=libcall)
# With -g, debuggers unwind by the debugging information, which strip removes.
CFLAGS ?= -Os -flto=auto -g -fno-asynchronous-unwind-tables $(SMALLER)
# tools/filters runs during the build, so a cross build needs the build machine's compiler.
CC_FOR_BUILD ?= cc
PKG_CONFIG_FOR_BUILD ?= pkg-config
B ?= build

PROGRAMS = cage-exec cage-exec-session cage-run cagectl
HELPERS = $(SYSTEM_HELPERS) cage-permit
# The programs find their helpers from their own folder, in the build as in any prefix.
LIBEXEC = libexec/cage-exec
DATA = $(B)/$(LIBEXEC)/data
DATA_SOURCES = $(sort $(wildcard presets/*.json lib/*/*.txt))
HELPERDIR = $(dir $(BINDIR:%/=%))$(LIBEXEC)
SYSTEM := $(if $(filter Darwin,$(shell uname -s)),darwin,linux)

ifeq ($(SYSTEM),darwin)
# lib/darwin/system/include stands in for libbsd, libmd and a few names of glibc's.
MODULES = libcjson
LIBS := $(shell $(PKG_CONFIG) --silence-errors --libs libcjson)
SYSTEM_INCLUDES = -Ilib/darwin/system/include -include lib/darwin/system/include/glibc.h
SYSTEM_LDFLAGS = -Wl,-dead_strip
SYSTEM_OBJECTS = $(call objects,lib/darwin/system/*.c)
TESTS = tests/darwin/darwin.make
else
# cage-proxy loads OpenSSL when a policy needs it, so the build takes only its headers.
MODULES = libcjson libbsd libmd
HEADER_MODULES = libssl
LIBS := $(shell $(PKG_CONFIG) --silence-errors --libs $(MODULES)) -pthread
# Loading these two adds a thirtieth to a launch, so they are static where that can be.
archive = $(filter /%,$(shell $(CC) -print-file-name=lib$(1).a))
STATIC_LIBS := $(call archive,bsd) $(call archive,md)
# Their archives would add 17 KB to cage-exec, which has a budget for its size.
$(B)/bin/cage-exec: STATIC_LIBS :=
SYSTEM_HARDENING = -fstack-clash-protection -fno-plt
SYSTEM_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,-z,noseparate-code \
	-ffunction-sections -fdata-sections -Wl,--as-needed,--gc-sections $(PACKED)
# Packed relocations need a C library that knows them, and on arm64 a newer linker than Debian's.
PACKED := $(shell $(CC) -E -dM -include elf.h - </dev/null 2>&1 | \
	grep -cE 'define (DT_RELR|__x86_64__) ' | sed -n 's/^2$$/-Wl,-z,pack-relative-relocs/p')
SYSTEM_OBJECTS = $(call objects,lib/linux/*.c lib/net/*.c lib/undo/*.c lib/judge/*.c) \
	$(call objects,lib/launch/linux/*.c) $(B)/gen/filters.o
SYSTEM_PARTS = undo trust mcp
SYSTEM_HELPERS = cage-warden cage-proxy cage-follower cage-launch
TESTS = tests/tests.mk
endif

INCLUDES := -Ilib -I. -I$(B)/gen $(SYSTEM_INCLUDES) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(MODULES) $(HEADER_MODULES)))
LANGUAGE = -std=c11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"'
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wvla
HARDENING = -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	$(SYSTEM_HARDENING) -fPIE
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(HARDENING) -ffunction-sections \
	-fdata-sections $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(SYSTEM_LDFLAGS) $(LDFLAGS)

objects = $(patsubst %.c,$(B)/obj/%.o,$(wildcard $(1)))
LIB_OBJECTS = $(call objects,$(patsubst %,lib/%/*.c,base policy rules plan darwin permit launch)) \
	$(SYSTEM_OBJECTS) $(B)/gen/places.o $(B)/gen/stamp.o

.PHONY: all install uninstall clean prerequisites
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

# With "deps" among the goals, the packages come first and the rest is a make of its own, which
# then sees them.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
GOALS = $(filter-out deps,$(MAKECMDGOALS))
.PHONY: $(MAKECMDGOALS)
deps:
	@tools/deps.sh install $(GOALS)
	@$(if $(GOALS),$(MAKE) --no-print-directory $(GOALS))
$(GOALS): deps
	@:
else

all: $(PROGRAMS:%=$(B)/%) $(HELPERS:%=$(B)/$(LIBEXEC)/%) $(DATA)

prerequisites:
ifeq ($(SYSTEM),darwin)
	@test -n '$(LIBS)' || { echo 'The build lacks pkg-config or cJSON; install both.' >&2; exit 1; }
else
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' tools/deps.sh check
endif

$(B)/obj/%.o: %.c | prerequisites
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(B)/gen/%.o: $(B)/gen/%.c
	$(COMPILE) -MMD -MP -c -o $@ $<

$(B)/gen/places.c: tools/compile-places.sh lib/rules/places.txt
	@mkdir -p $(@D)
	$^ names >$@

$(DATA): $(B)/gen/stamp $(DATA_SOURCES) tools/compile-data.sh tools/compile-places.sh
	@mkdir -p $(@D)
	tools/compile-data.sh $(filter-out tools/%,$^) >$@

# A helper serves only a launcher that was built from the same sources.
$(B)/gen/stamp: $(sort $(wildcard $(addsuffix /*.[ch],lib/* lib/*/* cage-* cage-*/*))) $(DATA_SOURCES)
	@mkdir -p $(@D)
	@echo "$(VERSION) $$(cat $^ | cksum)" >$@

$(B)/gen/stamp.c: $(B)/gen/stamp
	@echo "const char build_stamp[] = \"$$(cat $<)\";" >$@

$(B)/gen/filter-tables: $(wildcard tools/filters/*.[ch]) lib/plan/calls.h lib/linux/filters.h \
		lib/linux/numbers.h | prerequisites
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(LANGUAGE) -Ilib $(WARNINGS) -o $@ $(filter %.c,$^) \
		$$($(PKG_CONFIG_FOR_BUILD) --cflags --libs libseccomp)

$(B)/gen/filters.c: $(B)/gen/filter-tables
	$< $(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) >$@

$(B)/libcage.a: $(LIB_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

objects_of = $(call objects,$(1)/*.c $(addprefix $(1)/,$(addsuffix /*.c,$(SYSTEM) $(PARTS))))
PARTS = answers files git inner net process $(SYSTEM_PARTS)

$(PROGRAMS:%=$(B)/bin/%): $(B)/bin/%: $$(call objects_of,$$*) $(B)/libcage.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(STATIC_LIBS) $(LIBS)

$(B)/$(LIBEXEC)/%: $$(call objects_of,$$*) $(B)/libcage.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(STATIC_LIBS) $(LIBS)

$(PROGRAMS:%=$(B)/%): $(B)/%: $(B)/bin/% | $(DATA)
	ln -sf bin/$* $@

# For the unit tests and the fuzzers: the parts of programs that they call.
$(B)/libparts.a: $(filter-out %/main.o,$(call objects,cagectl/answers/*.c cage-proxy/*.c cage-permit/*.c \
		cage-warden/inner/narrow.c cage-warden/inner/rights.c \
		$(patsubst %,cagectl/mcp/%.c,document jsonc toml edit)))
	rm -f $@
	$(AR) rcs $@ $^

MANUALS = $(notdir $(wildcard man/*.[15]))
manual = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)

install: all
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS:%=$(B)/bin/%)
	$(foreach name,$(HELPERS),install -Dm755 -t '$(DESTDIR)$(HELPERDIR)' $(B)/$(LIBEXEC)/$(name) &&) true
	install -Dm644 -t '$(DESTDIR)$(HELPERDIR)' $(DATA)
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/cage-exec' lib/rules/places.txt
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/cage-exec/policies' policies/*.json
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/cage-exec/schema' schema/*.json
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/cage-exec/apparmor' packaging/apparmor/cage-exec
	install -Dm644 packaging/completions/cage-exec.zsh '$(DESTDIR)$(ZSHDIR)/_cage-exec'
	for name in $(PROGRAMS); do \
		install -Dm644 packaging/completions/cage-exec.bash '$(DESTDIR)$(BASHDIR)'/$$name && \
		install -Dm644 packaging/completions/cage-exec.fish '$(DESTDIR)$(FISHDIR)'/$$name.fish || \
		exit; \
	done
	$(foreach page,$(MANUALS),install -Dm644 man/$(page) '$(call manual,$(page))' &&) true

uninstall:
	rm -f $(PROGRAMS:%='$(DESTDIR)$(BINDIR)/%') $(foreach page,$(MANUALS),'$(call manual,$(page))')
	rm -f $(PROGRAMS:%='$(DESTDIR)$(BASHDIR)/%') $(PROGRAMS:%='$(DESTDIR)$(FISHDIR)/%.fish') \
		'$(DESTDIR)$(ZSHDIR)/_cage-exec'
	rm -rf '$(DESTDIR)$(DATADIR)/cage-exec' '$(DESTDIR)$(HELPERDIR)'

clean:
	rm -rf $(B)

-include $(TESTS)
-include packaging/packaging.mk
-include $(wildcard $(B)/obj/*/*.d $(B)/obj/*/*/*.d $(B)/obj/*/*/*/*.d $(B)/gen/*.d)
endif
