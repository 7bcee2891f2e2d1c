/* Finding the C functions that P/Invokes name. */
#pragma once

#include "jitcore/types/types.h"

/* The embedder's functions. Any thread, also before the runtime starts. */
bool symbols_register(const char *name, void (*function)(void), struct error *error);

/* What the embedder registered as "Space.Type::Method", or NULL. */
void (*symbols_find_internal_call(struct method *method))(void);

/* Throws DllNotFoundException or EntryPointNotFoundException. */
void (*symbols_bind(struct method *method))(void);
