# make           build build/tripline; installs nothing
# make demo      profile a running example
# make test      run the tests
# make lint      check format and warnings
# make soak      run the long tests
# make sanitize  run the tests under ASan and UBSan
# make fuzz      give the readers bad input
# make bench     measure the overhead
# make deb       build a Debian package
# All but the first install the packages that they lack. There are also install, uninstall and dist.
# docs/building.md says more.

BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
PYTHON := /usr/bin/python3
ROOMS := tracer report patcher pmu store image base
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
# Where .ci/packages puts libunwind-dev when it cannot be installed beside libc++-dev.
UNPACKED := $(wildcard build/libunwind)
# Optional. It unpacks debug information three times as fast as zlib.
DEFLATE := $(shell pkg-config --libs libdeflate 2>/dev/null)
# Only the static library's demangler can be stopped when a name grows without bound.
DEMANGLER := $(if $(wildcard $(shell $(CC) -print-file-name=libsupc++.a 2>/dev/null)),-u __gcclibcxx_demangle_callback -lsupc++,-lstdc++)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE $(if $(DEFLATE),-DHAVE_LIBDEFLATE) -I. $(UNPACKED:%=-isystem %/include) $(CPPFLAGS) \
	-DBUILD_FOLDER='"$(BUILD)"' $(patsubst -I%,-isystem %,$(shell pkg-config --cflags capstone 2>/dev/null))
LDLIBS := $(UNPACKED:%=-L%/usr/lib/x86_64-linux-gnu) -Wl,--as-needed -lunwind-ptrace -lunwind-generic \
	-lpfm -lcapstone -ldw -lelf -lsqlite3 -lncursesw -ltinfo -llzma $(DEFLATE) -lz $(DEMANGLER) -lm -pthread

# Use every core, unless there are several goals (make clean all). A -j on the command line wins.
MAKEFLAGS += --no-print-directory
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

files = $(sort $(wildcard $(foreach folder,$1,$(addprefix $(folder)/,$2 $(addprefix */,$2)))))
objects = $(patsubst %,$(BUILD)/%.o,$(basename $(call files,$1,*.c *.S)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
# Programs through which end-to-end tests reach a room directly.
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
HARNESSES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
PACKAGES = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' .ci/packages

# Building

all: $(BUILD)/tripline $(BUILD)/include/tripline_hook.h $(addprefix $(BUILD)/manual/tripline.,man bash zsh)
unit-tests: $(UNIT_TESTS) $(TEST_TOOLS) $(HARNESSES)

$(BUILD)/tripline: $(call objects,cli) $(BUILD)/libtripline.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/include/tripline_hook.h: patcher/tripline_hook.h
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/manual/tripline.%: $(BUILD)/tripline $(wildcard cli/manual/*)
	@mkdir -p $(@D)
	cli/manual/generate $* $< >$@

$(BUILD)/libtripline.a: $(call objects,$(ROOMS))
	@rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): LDLIBS += -lcmocka
$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(BUILD)/libtripline.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

# The harnesses' main is libFuzzer's in `make fuzz`.
FUZZ_MAIN ?= $(BUILD)/tests/fuzz/replay.o
$(HARNESSES): %: %.o $(filter %.o,$(FUZZ_MAIN)) $(BUILD)/libtripline.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(filter-out %.o,$(FUZZ_MAIN)) $(LDLIBS)

$(BUILD)/tests/demo/orders: $(BUILD)/tests/demo/orders.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

# The compiler does not see what base/embed.h pulls in.
$(foreach room,cli $(ROOMS),$(eval $(call objects,$(room)): $(call files,$(room),*.sql)))
$(BUILD)/report/html/html.o: $(BUILD)/report/html/bundle.html

$(BUILD)/report/html/bundle.html: report/html/bundle COPYING $(wildcard report/html/page/* report/html/vendor/*)
	@mkdir -p $(@D)
	$< >$@

$(BUILD)/%.o: %.c | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.S | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(CC) -I. -MMD -MP -c -o $@ $<

$(BUILD)/packages-checked: .ci/packages.txt
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf $(BUILD)

# Installing

VERSION = $(shell sed -n 's/^.define VERSION "\(.*\)"$$/\1/p' cli/main.c)
# Quoted for the shell. Not every shell expands the ~ in PREFIX=~/.local.
at_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1)
TO = "$(call at_home,$(DESTDIR))$(call at_home,$(PREFIX))"
TO_PROGRAM = $(TO)/bin/tripline
TO_HEADER = $(TO)/include/tripline_hook.h
TO_MAN = $(TO)/share/man/man1/tripline.1
TO_BASH = $(TO)/share/bash-completion/completions/tripline
TO_ZSH = $(TO)/share/zsh/site-functions/_tripline
TO_DOCS = $(TO)/share/doc/tripline

install: all
	install -D -m 755 $(BUILD)/tripline $(TO_PROGRAM)
	install -D -m 644 patcher/tripline_hook.h $(TO_HEADER)
	install -D -m 644 $(BUILD)/manual/tripline.man $(TO_MAN)
	install -D -m 644 $(BUILD)/manual/tripline.bash $(TO_BASH)
	install -D -m 644 $(BUILD)/manual/tripline.zsh $(TO_ZSH)
	install -D -m 644 -t $(TO_DOCS) README.md COPYING
	install -D -m 644 -t $(TO_DOCS)/docs docs/*.*
	install -D -m 644 -t $(TO_DOCS)/docs/examples docs/examples/*
	install -D -m 644 -t $(TO_DOCS)/licences report/html/vendor/*.LICENSE

uninstall:
	rm -f $(TO_PROGRAM) $(TO_HEADER) $(TO_MAN) $(TO_BASH) $(TO_ZSH)
	rm -rf $(TO_DOCS)

dist:
	@test -e .git || { echo 'make dist packs the last commit, and this is no git checkout.' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	@mkdir -p $(BUILD)
	git -c tar.umask=022 archive --prefix=tripline-$(VERSION)/ -o $(BUILD)/tripline-$(VERSION).tar.gz HEAD

deb:
	@$(PACKAGES) install build faster deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s install DESTDIR=$(BUILD)/deb PREFIX=/usr
	.ci/deb $(BUILD)/deb $(VERSION) $(BUILD)/tripline_$(VERSION)_amd64.deb

# Running. Each builds in a second make, which sees what has just been installed.

demo:
	@$(PACKAGES) install build faster
	@echo Building tripline and the example.
	@$(MAKE) -s all $(BUILD)/tests/demo/orders
	@tests/demo/run $(BUILD)

test-programs:
	@$(PACKAGES) install build faster test traced
	@$(MAKE) -s all unit-tests $(BUILD)/tests/demo/orders

PYTEST = BUILD=$(BUILD) $(PYTHON) -m pytest tests \
	$$($(PYTHON) -c 'import xdist; print("-n auto --maxprocesses 8")' 2>/dev/null)

test: test-programs
	@$(PYTEST) -q $(TESTS)

soak: test-programs
	@$(PYTEST) -v -m soak $(TESTS)

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED_CFLAGS ?= -O1 -g1
FUZZ ?= $(patsubst %_fuzz,%,$(notdir $(HARNESSES)))
FUZZ_SECONDS ?= 60
CLANG ?= clang

sanitize:
	@$(PACKAGES) install sanitize
	@SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/sanitized CC='$(CLANG)' CFLAGS='$(SANITIZED_CFLAGS) $(SANITIZERS)'

fuzz:
	@$(PACKAGES) install build faster sanitize
	@$(MAKE) -s BUILD=$(BUILD)/fuzz CC='$(CLANG)' CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		FUZZ_MAIN=-fsanitize=fuzzer $(FUZZ:%=$(BUILD)/fuzz/tests/fuzz/%_fuzz)
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)

bench: test-programs
	@$(PACKAGES) install bench
	@BUILD=$(BUILD) $(PYTHON) tests/bench/run.py $(BENCH)

# Checking. A file that passed is checked again only when it or one of its headers changes.

PRODUCT := $(call files,cli $(ROOMS),*.c *.h *.S)
ALL_C := $(filter %.c %.h,$(PRODUCT)) $(call files,tests $(wildcard tests/*),*.c *.h)
# The programs that tests trace are odd on purpose, and are built with flags of their own.
STRICT_C := $(filter-out tests/programs/%,$(filter %.c,$(ALL_C)))
# The analyzer's default budget of paths per function takes many times as long.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=2000

lint:
	@$(PACKAGES) install build test lint
	@$(MAKE) -s -k --output-sync lint-all

lint-all: $(patsubst %.c,$(BUILD)/lint/%.tidy,$(filter %.c,$(ALL_C))) $(STRICT_C:%.c=$(BUILD)/lint/%.strict) \
	lint-format lint-includes $(BUILD)/lint/page.types

lint-format:
	clang-format --dry-run --Werror $(ALL_C)

lint-includes:
	.ci/includes $(PRODUCT)

$(BUILD)/lint/page.types: $(wildcard $(addprefix report/html/page/,*.js *.ts *.json))
	mkdir -p $(@D) && tsc -p report/html/page && touch $@

$(BUILD)/lint/%.tidy: %.c $(wildcard .clang-tidy tests/*/.clang-tidy)
	mkdir -p $(@D) && gcc $(LANGUAGE) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(LANGUAGE) $(ANALYZER) -fno-caret-diagnostics && touch $@

$(BUILD)/lint/%.strict: %.c
	mkdir -p $(@D) && clang $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only $<
	gcc $(LANGUAGE) $(WARNINGS) -Werror -MMD -MP -MT $@ -MF $@.d -fsyntax-only $< && touch $@

.PHONY: install uninstall dist deb
.PHONY: all unit-tests clean demo test-programs test soak sanitize fuzz bench lint lint-all lint-format lint-includes
.DELETE_ON_ERROR:
-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
