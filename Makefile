BUILD ?= build
CFLAGS ?= -O2 -g
ROOMS := tracer report patcher pmu store image base
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) $(shell pkg-config --cflags capstone) $(CFLAGS)
LDLIBS := -Wl,--as-needed -lunwind-ptrace -lunwind-generic -lpfm -lcapstone -ldw -lelf -lsqlite3 -llzma -lz -lstdc++ -lm

sources = $(sort $(wildcard $(foreach room,$1,$(room)/*.c $(room)/x86_64/*.c $(room)/x86_64/*.S)))
objects = $(patsubst %,$(BUILD)/%.o,$(basename $(call sources,$1)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

all: $(BUILD)/tripline
unit-tests: $(UNIT_TESTS)

$(BUILD)/tripline: $(call objects,cli) $(BUILD)/libtripline.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/libtripline.a: $(call objects,$(ROOMS))
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/libtripline.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(call objects,store): $(wildcard store/*.sql store/*/*.sql)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) -I. -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

.PHONY: all unit-tests clean
.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
