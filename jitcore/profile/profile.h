/* One method's profile: a schema, and the 32-bit words that it describes. No state, and no I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum profile_kind {
	PROFILE_CALLS,        /* one word: entries into the method; at IL offset 0 */
	PROFILE_BLOCK,        /* one word: runs of the block that starts here */
	PROFILE_CLASSES,      /* the calls made here, then a random sample of their receivers' classes */
	PROFILE_LIKELY_CLASS, /* the compact form of that: a struct likely_class */
};

/* A class is any number from PROFILE_FIRST_CLASS up. 0 is an empty place in a sample. */
enum {
	PROFILE_UNKNOWN_CLASSES = 32, /* 1 to 32: classes that cannot be named */
	PROFILE_FIRST_CLASS = PROFILE_UNKNOWN_CLASSES + 1,
	PROFILE_SAMPLE_SIZE = 16,
};

struct profile_entry {
	uint32_t il_offset;
	uint16_t kind;
	uint16_t count; /* words */
	uint32_t place; /* of the first, in the data */
};

struct profile {
	const struct profile_entry *schema; /* in order of IL offset, then kind */
	uint32_t entry_count;
	const uint32_t *data;
};

/* The index of the first entry that is not before this offset and kind. */
uint32_t profile_lower_bound(const struct profile *profile, uint32_t il_offset, enum profile_kind kind);
const struct profile_entry *profile_find(const struct profile *profile, uint32_t il_offset,
                                         enum profile_kind kind);

struct likely_class {
	uint32_t class; /* the commonest known one, the earliest sampled among equals; 0 if there is none */
	uint32_t share; /* in percent of the sample, unknown classes included; rounded down */
	uint32_t class_count; /* in the sample */
};

struct likely_class profile_likely_class(const struct profile *profile, uint32_t il_offset);

/* Whether a call should test for its likely class and go to that class's method directly. */
bool profile_should_guard(struct likely_class likely, bool is_interface_call);

/* Counts a call in a PROFILE_CLASSES entry's words. Every call is equally likely to be in the sample. */
void profile_sample_class(uint32_t *words, uint32_t class, uint32_t random);
