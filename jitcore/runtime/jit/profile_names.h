/* The names by which profile files know methods and classes. Buffers hold PROFILE_NAME_SIZE bytes. */
#pragma once

#include "jitcore/profile/set.h"
#include "jitcore/types/types.h"

/*
 * "[App]Space.Type.Method (System.Int32)". False for one that has no lasting name, such as a dynamic method.
 * The name may still be one that no file can hold: see profile_name_is_valid().
 */
bool profile_name_method(struct method *method, char *name);

/* "[App]Space.Outer/Inner[[mscorlib]System.Int32][]". False unless the name leads back to this class. */
bool profile_name_class(struct type *class, char *name);

/* NULL if there is none. It loads no assembly: a profile must not change what a program can see. */
struct type *profile_find_class(const char *name);
