/* The loader's lock, its permanent memory, and the sets and caches that make equal things one pointer. */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"

#include <pthread.h>
#include <stdlib.h>

/* Nesting is counted here, since a recursive mutex cannot be unlocked in a forked child. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread unsigned lock_depth __attribute__((tls_model("initial-exec")));
static struct arena permanent;
static struct intern_set lists, records, *newest_set;

void types_lock(void)
{
	if (lock_depth++ == 0)
		pthread_mutex_lock(&lock);
}

void types_unlock(void)
{
	if (--lock_depth == 0)
		pthread_mutex_unlock(&lock);
}

void *types_alloc(size_t size, struct error *error)
{
	types_lock();
	void *memory = arena_alloc(&permanent, size);
	types_unlock();
	if (!memory)
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
	return memory;
}

void types_free_all(void)
{
	while (newest_set) {
		struct intern_set *set = newest_set;
		newest_set = set->older;
		free(set->entries);
		*set = (struct intern_set){0};
	}
	arena_release(&permanent);
}

char *types_copy_string(const char *text, struct error *error)
{
	size_t size = strlen(text) + 1;
	char *copy = types_alloc(size, error);

	return copy ? memcpy(copy, text, size) : NULL;
}

void *bad_metadata(const struct assembly *assembly, const char *what, uint32_t token, struct error *error)
{
	if (token)
		error_set(error, ERROR_BAD_IMAGE, "damaged metadata in %s: bad %s 0x%08x", assembly->name,
		          what, token);
	else
		error_set(error, ERROR_BAD_IMAGE, "damaged metadata in %s: bad %s", assembly->name, what);
	return NULL;
}

void *intern_find(const struct intern_set *set, uint32_t hash,
                  bool (*matches)(const void *entry, const void *key), const void *key)
{
	if (!set->entries)
		return NULL;
	for (uint32_t index = hash & set->mask; set->entries[index]; index = (index + 1) & set->mask)
		if (set->hashes[index] == hash && matches(set->entries[index], key))
			return set->entries[index];
	return NULL;
}

static void place(struct intern_set *set, uint32_t hash, void *entry)
{
	uint32_t index = hash & set->mask;

	while (set->entries[index])
		index = (index + 1) & set->mask;
	set->entries[index] = entry;
	set->hashes[index] = hash;
	set->used++;
}

static bool grow(struct intern_set *set, struct error *error)
{
	uint32_t capacity = set->entries ? (set->mask + 1) * 2 : 256;
	struct intern_set larger = {.mask = capacity - 1, .older = set->entries ? set->older : newest_set};

	larger.entries = calloc(capacity, sizeof(void *) + sizeof(uint32_t));
	if (!larger.entries)
		return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
	larger.hashes = (uint32_t *)(larger.entries + capacity);
	for (uint32_t index = 0; set->entries && index <= set->mask; index++)
		if (set->entries[index])
			place(&larger, set->hashes[index], set->entries[index]);
	if (!set->entries)
		newest_set = set;
	free(set->entries);
	*set = larger;
	return true;
}

void *intern_add(struct intern_set *set, uint32_t hash, void *entry, struct error *error)
{
	if (!entry || (set->used >= set->mask / 4 * 3 && !grow(set, error)))
		return NULL;
	place(set, hash, entry);
	return entry;
}

struct record {
	uint64_t size;
	uint8_t bytes[];
};

static bool record_matches(const void *entry, const void *key)
{
	const struct record *record = entry;

	return record->size == blob_left(key) &&
	       memcmp(record->bytes, ((const struct blob *)key)->next, blob_left(key)) == 0;
}

void *intern_bytes(const void *bytes, size_t size, struct error *error)
{
	struct blob key = {bytes, (const uint8_t *)bytes + size, false};
	uint32_t hash = 0;

	for (const uint8_t *next = key.next; next < key.end; next++)
		hash = (hash ^ *next) * 0x01000193U;
	types_lock();
	struct record *record = intern_find(&records, hash, record_matches, &key);
	if (!record) {
		record = types_alloc(sizeof(*record) + size, error);
		if (record) {
			record->size = size;
			memcpy(record->bytes, bytes, size);
		}
		record = intern_add(&records, hash, record, error);
	}
	types_unlock();
	return record ? record->bytes : NULL;
}

struct list_key {
	struct type *const *types;
	unsigned count;
};

static bool list_matches(const void *entry, const void *opaque)
{
	const struct type_list *list = entry;
	const struct list_key *key = opaque;

	return list->count == key->count && memcmp(list->types, key->types, key->count * sizeof(void *)) == 0;
}

const struct type_list *type_list_intern(struct type *const *types, unsigned count, struct error *error)
{
	static const struct type_list empty;
	uint32_t hash = count;

	if (!count)
		return &empty;
	for (unsigned index = 0; index < count; index++)
		hash = hash_pointer(hash, types[index]);
	types_lock();
	struct type_list *list = intern_find(&lists, hash, list_matches, &(struct list_key){types, count});
	if (!list) {
		list = types_alloc(sizeof(*list) + count * sizeof(void *), error);
		if (list) {
			list->count = count;
			memcpy(list->types, types, count * sizeof(void *));
		}
		list = intern_add(&lists, hash, list, error);
	}
	types_unlock();
	return list;
}

static void *_Atomic *token_entry(struct assembly *assembly, uint32_t token, struct error *error)
{
	enum table table = token_table(token);
	struct token_chunk *_Atomic *chunks = LOAD_ACQUIRE(assembly->resolved[table]);

	if (!chunks) {
		chunks = types_alloc(
		        (image_rows(&assembly->image, table) / TOKEN_CHUNK + 1) * sizeof(*chunks), error);
		if (!chunks)
			return NULL;
		STORE_RELEASE(assembly->resolved[table], chunks);
	}
	chunks += token_row(token) / TOKEN_CHUNK;
	if (!LOAD_ACQUIRE(*chunks))
		STORE_RELEASE(*chunks, types_alloc(sizeof(struct token_chunk), error));
	struct token_chunk *chunk = LOAD_ACQUIRE(*chunks);
	return chunk ? &chunk->entries[token % TOKEN_CHUNK] : NULL;
}

void *token_remember(struct assembly *assembly, uint32_t token, void *value, struct error *error)
{
	if (!value)
		return NULL;
	types_lock();
	void *_Atomic *entry = token_entry(assembly, token, error);
	if (entry)
		STORE_RELEASE(*entry, value);
	types_unlock();
	return entry ? value : NULL;
}
