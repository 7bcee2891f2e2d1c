#include "jitcore/runtime/icalls/tables.h"

#define AS_TABLE(family) family##_icalls,
const struct icall *const library_icall_tables[] = {LIBRARY_ICALL_FAMILIES(AS_TABLE) NULL};
#undef AS_TABLE

bool icall_false(void)
{
	return false;
}

void *icall_null(void)
{
	return NULL;
}

void icall_ignore(void)
{
}
