# The planner on a virtual clock: scenes, which `make unit` runs, and seeds.
SIM_SOURCES := $(call files,tests/sim/world tests/sim/invariants,*.c)
SIM_TESTS := $(patsubst %.c,build/asan/%,$(call files,tests/sim,test_*.c))
UNIT_TESTS += $(SIM_TESTS)

$(SIM_TESTS): build/asan/%: build/asan/obj/%.o $(SIM_SOURCES:%.c=build/asan/obj/%.o) \
		build/asan/libsupport.a build/asan/libcore.a
	@mkdir -p $(@D)
	$(CC) $(ASAN) $^ -lcmocka $(CORE_LIBS) -o $@
