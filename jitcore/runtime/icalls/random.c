/* Random bytes, all from the kernel. */
#include "jitcore/runtime/icalls/tables.h"

#include <stdlib.h>

/* The provider wants a handle, and takes 0 for a failure. A seed could add nothing to the kernel's. */
static intptr_t open_generator(void)
{
	return 1;
}

static intptr_t fill_for_provider(intptr_t generator, void *bytes, size_t size)
{
	arc4random_buf(bytes, size);
	return generator;
}

static void fill(void *bytes, int32_t size)
{
	arc4random_buf(bytes, size);
}

const struct icall random_icalls[] = {
        ICALL_TYPE("System.Security.Cryptography.RNGCryptoServiceProvider"),
        ICALL("RngOpen", icall_false), /* needs no lock */
        ICALL("RngInitialize", open_generator),
        ICALL("RngGetBytes", fill_for_provider),
        ICALL("RngClose", icall_ignore),
        ICALL_LIBRARY("System.Native"),
        ICALL("SystemNative_GetNonCryptographicallySecureRandomBytes", fill),
        ICALL_END,
};
