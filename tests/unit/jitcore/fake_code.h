/* Bodies of filler bytes and threads that hold their addresses, for testing the pitcher with no compiler. */
#pragma once

#include "jitcore/code/bodies.h"
#include "jitcore/pitch/cycle.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"
#include "tests/unit/jitcore/unit.h"

#include <semaphore.h>
#include <unistd.h>

enum { FAKE_SIZE = 500 };

extern const char fake_unlinked[];

/* cmocka fixtures: for the group, and after each test. The main thread's stack is never read. */
int fake_code_start(void **state);
int fake_code_clear(void **state);
#define PITCH_TEST(test) cmocka_unit_test_teardown(test, fake_code_clear)

struct entry_cell *fake_cell(void);
const void *fake_compile(struct entry_cell *cell, uint32_t size);
struct entry_cell *fake_method(void); /* compiled, FAKE_SIZE bytes */
void fake_free(struct entry_cell *cell, void (*release)(struct entry_cell *cell));

/* What a call does: follows the cell, links it again, or compiles. */
const void *fake_call(struct entry_cell *cell);

bool fake_has_code(const struct entry_cell *cell);
bool fake_code_is_intact(const struct entry_cell *cell);

struct pitch_report pitch_all(void);

/* Waits, failing the test after a minute. */
#define AWAIT(condition)                                      \
	for (unsigned waited_ = 0; !(condition); waited_++) { \
		assert_true(waited_ < 60000);                 \
		usleep(1000);                                 \
	}

/* An attached thread that runs one step at a time, with `held` on its stack in between. */
struct actor {
	pthread_t id;
	pid_t tid;
	bool waits_outside;
	sem_t go, done;
	const void *(*step)(void *argument); /* gives the next value of `held` */
	void *argument;
};

void actor_start(struct actor *actor, bool waits_outside);
void actor_do(struct actor *actor, const void *(*step)(void *argument), void *argument);
void actor_call(struct actor *actor, struct entry_cell *cell);
void actor_end(struct actor *actor);
