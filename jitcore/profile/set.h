/* The profiles of a program's methods, with methods and classes known by name: what a profile file holds. */
#pragma once

#include "jitcore/base/arena.h"
#include "jitcore/profile/profile.h"

enum { PROFILE_NAME_SIZE = 2048 };

struct named_profile {
	const char *name;
	uint32_t il_size, il_hash;
	struct profile profile;
	uint32_t sequence; /* in order of adding */
};

/* All zero is an empty set. When memory runs out, `has_failed` is set and adding does nothing. */
struct profile_set {
	uint32_t runs;
	struct named_profile *methods; /* once settled, in order of name and each name once */
	const char **classes;          /* the first is class PROFILE_FIRST_CLASS */
	uint32_t method_count, class_count;
	bool has_failed;
	void *class_tree;
	struct arena arena;
};

void profile_set_fini(struct profile_set *set);

/* Whether it may be stored: short enough, UTF-8, and with nothing that a terminal would obey. */
bool profile_name_is_valid(const char *name);

/* The number of the class with that name, which is added if it is new. */
uint32_t profile_set_class(struct profile_set *set, const char *name);

/* Gives the number in the set of a class in the profile being added. It sees only PROFILE_FIRST_CLASS and up.
 */
typedef uint32_t class_translator(struct profile_set *set, uint32_t class, const void *context);

/* Copies the method. Without `translate`, its classes have the set's numbers already. */
void profile_set_add(struct profile_set *set, const struct named_profile *method, class_translator *translate,
                     const void *context);

/* Copies a method of another set. */
void profile_set_add_from(struct profile_set *set, const struct profile_set *source,
                          const struct named_profile *method);

/* Adds all of a settled set, and its runs; with `compacts`, in the compact form. */
void profile_set_add_all(struct profile_set *set, const struct profile_set *source, bool compacts);

/*
 * Sums the profiles that were added under one name. Where the IL differs, the one added last stands.
 * Returns how many were dropped for that.
 */
uint32_t profile_set_settle(struct profile_set *set);

/* In a settled set; NULL if it has none. */
const struct named_profile *profile_set_find(const struct profile_set *set, const char *name);
