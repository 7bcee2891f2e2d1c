#include "jitcore/runtime/stubs.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct stub_key {
	stub_maker *make;
	void *subject;
};

struct stub {
	struct stub_key key;
	struct method *method;
	UT_hash_handle hh;
};

/* Held while a stub is made, since a second copy could not be freed. Some makers ask for other stubs. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct stub *stubs;

/* The table is a cache: without memory, the entry is left out. */
static void remember(struct stub_key key, struct method *method)
{
	struct stub *stub = malloc(sizeof *stub);

	if (!stub)
		return;
	*stub = (struct stub){.key = key, .method = method};
	HASH_ADD(hh, stubs, key, sizeof key, stub);
	if (!stub->hh.tbl)
		free(stub);
}

struct method *stub_for(stub_maker *make, void *key, struct error *error)
{
	struct stub_key name = {make, key};
	struct stub *stub;

	pthread_mutex_lock(&lock);
	HASH_FIND(hh, stubs, &name, sizeof name, stub);
	struct method *method = stub ? stub->method : make(key, error);
	if (!stub && method)
		remember(name, method);
	pthread_mutex_unlock(&lock);
	return method;
}

struct method *stub_forward(struct type *owner, const char *name, const struct signature *signature,
                            forwarded_function *function, void *context, struct error *error)
{
	if (!signature)
		return NULL;
	struct il_builder builder = {0};
	unsigned count = signature->has_this + signature->count;
	unsigned pointers = il_local(&builder, type_primitive(TYPE_I));
	bool has_result = signature->result->kind != TYPE_VOID;
	unsigned result = il_local(&builder, has_result ? signature->result : type_primitive(TYPE_I));

	il_int32(&builder, (int32_t)((count + 1) * sizeof(void *)));
	il_op(&builder, STUB_LOCALLOC);
	il_variable(&builder, STUB_STLOC, pointers);
	for (unsigned i = 0; i < count; i++) {
		il_variable(&builder, STUB_LDLOC, pointers);
		il_int32(&builder, (int32_t)(i * sizeof(void *)));
		il_op(&builder, STUB_ADD);
		il_variable(&builder, STUB_LDARGA, i);
		il_op(&builder, STUB_STIND_I);
	}
	il_pointer(&builder, context);
	il_variable(&builder, STUB_LDLOC, pointers);
	il_variable(&builder, STUB_LDLOCA, result);
	il_call_c(&builder, (void (*)(void))function, 3, false);
	if (has_result)
		il_variable(&builder, STUB_LDLOC, result);
	il_op(&builder, STUB_RET);
	return il_finish(&builder, owner, name, signature, error);
}
