# The planner on a virtual clock: scenes, which `make unit` runs, and seeds.
SIM_FIRST ?= 1
SIM_SEEDS ?= 100000
SIM_SECONDS ?=
SIM_MAIN := tests/sim/seeds/main.c
SIM_SOURCES := $(filter-out $(SIM_MAIN),$(call files,$(addprefix tests/sim/,world invariants seeds),*.c))
SIM_TESTS := $(patsubst %.c,build/asan/%,$(call files,tests/sim,test_*.c))
UNIT_TESTS += $(SIM_TESTS)

$(SIM_TESTS): build/asan/%: build/asan/obj/%.o $(SIM_SOURCES:%.c=build/asan/obj/%.o) \
		build/asan/libsupport.a build/asan/libcore.a
	@mkdir -p $(@D)
	$(CC) $(ASAN) $^ -lcmocka $(CORE_LIBS) -o $@

build/sim: $(patsubst %.c,build/obj/%.o,$(SIM_MAIN) $(SIM_SOURCES)) build/libsupport.a build/libcore.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(CORE_LIBS) -o $@

.PHONY: sim
sim:
	@$(APT_INSTALL) build test
	@$(PARALLEL) -s build/sim
	build/sim $(SIM_FIRST) $(SIM_SEEDS) $(SIM_SECONDS)
