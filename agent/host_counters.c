#include "agent/host_counters.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/status.h"
#include "proto/bytes.h"
#include "proto/counters.h"

/* Filled from the front by compare-and-swap: a lock could be left held in a forked child. */
static _Atomic(struct pitchpipe_counter *) counters[HOST_COUNTERS_MAX];

struct pitchpipe_counter *host_counter_at(size_t index)
{
	return index < HOST_COUNTERS_MAX ? counters[index] : NULL;
}

struct pitchpipe_counter *host_counter_named(const char *name)
{
	bool is_full = strchr(name, '/') != NULL;
	struct pitchpipe_counter *counter;
	for (size_t i = 0; (counter = host_counter_at(i)); i++)
		if (strcmp(is_full ? counter->full_name : counter->name, name) == 0)
			break;
	return counter;
}

/* Other characters would break the selection syntax of dotnet-counters. */
static bool is_name(const char *text)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
	return text && *text && !text[strspn(text, allowed)];
}

static bool copy_text(char *to, size_t size, const char *text)
{
	bool fits = memccpy(to, text ? text : "", '\0', size) != NULL;
	if (fits)
		utf8_mend(to);
	return fits;
}

static enum pitchpipe_status describe(struct pitchpipe_counter *counter,
                                      const struct pitchpipe_counter_spec *spec)
{
	if (!is_name(spec->provider) || !is_name(spec->name) ||
	    !copy_text(counter->provider, HOST_NAME_SIZE, spec->provider) ||
	    !copy_text(counter->name, HOST_NAME_SIZE, spec->name))
		return status_fail(
		        PITCHPIPE_ERROR_ARGUMENT,
		        "a counter's provider and name must each be 1 to %d letters, digits, '.', '_' or '-'",
		        HOST_NAME_SIZE - 1);
	if (!copy_text(counter->unit, HOST_UNIT_SIZE, spec->unit) ||
	    !copy_text(counter->help, HOST_HELP_SIZE, spec->help))
		return status_fail(PITCHPIPE_ERROR_ARGUMENT,
		                   "counter %s: the unit may have %d bytes and the help %d", spec->name,
		                   HOST_UNIT_SIZE - 1, HOST_HELP_SIZE - 1);
	if (counter_find(spec->name) != COUNTER_COUNT)
		return status_fail(PITCHPIPE_ERROR_ARGUMENT, "%s is the name of a built-in counter",
		                   spec->name);
	snprintf(counter->full_name, sizeof(counter->full_name), "%s/%s", spec->provider, spec->name);
	counter->is_total = spec->kind == PITCHPIPE_TOTAL;
	return PITCHPIPE_OK;
}

static enum pitchpipe_status publish(struct pitchpipe_counter *counter)
{
	for (size_t i = 0; i < HOST_COUNTERS_MAX; i++) {
		struct pitchpipe_counter *other = NULL;
		if (atomic_compare_exchange_strong(&counters[i], &other, counter))
			return PITCHPIPE_OK;
		if (strcmp(other->name, counter->name) == 0)
			return status_fail(PITCHPIPE_ERROR_ARGUMENT, "counter %s exists already",
			                   counter->name);
	}
	return status_fail(PITCHPIPE_ERROR_STATE, "a host may publish %d counters at most",
	                   HOST_COUNTERS_MAX);
}

enum pitchpipe_status pitchpipe_counter_create(const struct pitchpipe_counter_spec *spec,
                                               struct pitchpipe_counter **counter)
{
	if (!spec || !counter)
		return status_null_argument(__func__);
	*counter = NULL;
	struct pitchpipe_counter *created = calloc(1, sizeof(*created));
	if (!created)
		return status_no_memory();
	enum pitchpipe_status status = describe(created, spec);
	if (status == PITCHPIPE_OK)
		status = publish(created);
	if (status == PITCHPIPE_OK)
		*counter = created;
	else
		free(created);
	return status;
}

static void change(struct pitchpipe_counter *counter, double operand, bool relative)
{
	if (!counter)
		return;
	double old = atomic_load_explicit(&counter->value, memory_order_relaxed);
	double value;
	do {
		value = relative ? old + operand : operand;
		/* A total that fell would be read as a restart, and counted again in full. */
		if (!isfinite(value) || (counter->is_total && value < old))
			return;
	} while (!atomic_compare_exchange_weak_explicit(&counter->value, &old, value, memory_order_relaxed,
	                                                memory_order_relaxed));
}

void pitchpipe_counter_add(struct pitchpipe_counter *counter, double amount)
{
	change(counter, amount, true);
}

void pitchpipe_counter_set(struct pitchpipe_counter *counter, double value)
{
	change(counter, value, false);
}
