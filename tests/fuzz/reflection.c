/*
 * Input: an assembly, a custom attribute's blob, or the name of a type or an assembly; the first byte tells
 * which. Reflector.cs gets an answer or an exception to each question, and a type's name leads back to it.
 */
#include "jitcore/jitcore.h"
#include "jitcore/types/types.h"
#include "tests/fuzz/assembly_seeds.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* A running runtime unloads nothing, so later assemblies are passed over, and only the rest goes on. */
enum { MOST_ASSEMBLIES = 14000 };

static struct method *use_assembly, *use_blob, *use_name;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitcore_value argument = {.kind = JITCORE_BYTES, .bytes = {data, size}}, result = {0};
	struct jitcore_failure failure;
	struct method *method = size && *data == 'M' ? use_assembly
	                        : size && *data == 1 ? use_blob
	                                             : use_name;
	char *text = strndup((const char *)data, size);

	if (method == use_name)
		argument = (struct jitcore_value){.kind = JITCORE_STRING, .string = text};
	if (method != use_assembly || assembly_count() < MOST_ASSEMBLIES) {
		bool has_returned = jitcore_call(method, &argument, 1, &result, &failure);
		if (!has_returned)
			fprintf(stderr, "%s\n", failure.text);
		FUZZ_REQUIRE(has_returned && (method != use_name || result.integer));
	}
	free(text);
	return 0;
}

#define SEED(text) fuzz_seed(text, sizeof(text) - 1)

int fuzz_start(void)
{
	struct error error;

	FUZZ_REQUIRE(jitcore_start(NULL, &error));
	struct assembly *reflector = jitcore_load_file(FUZZ_PROGRAMS "/Reflector.dll", &error);
	FUZZ_REQUIRE(reflector);
	use_assembly = jitcore_find_method(reflector, "Reflector", "UseAssembly", &error);
	use_blob = jitcore_find_method(reflector, "Reflector", "UseAttributeBlob", &error);
	use_name = jitcore_find_method(reflector, "Reflector", "UseName", &error);
	FUZZ_REQUIRE(use_assembly && use_blob && use_name);

	seed_assemblies();
	SEED("System.Collections.Generic.Dictionary`2+Enumerator[[System.Int32*[,], "
	     "mscorlib],System.String[*]][]&");
	SEED("System.Nullable`1[[System.Uri, System, Version=4.0.0.0, Culture=neutral, "
	     "PublicKeyToken=b77a5c561934e089]]");
	SEED("'a\\,b', PublicKey=00000000000000000400000000000000, ProcessorArchitecture=MSIL, "
	     "Retargetable=Yes");
	SEED("\1\0"
	     "\x1d\x51\2\0\0\0\x0e\2hi\x55\x10System.DayOfWeek\1\0\0\0" /* new object[] { "hi", Monday } */
	     "\1\0\0\0\7\0\0\0"                                         /* new[] { 7 } */
	     "\x0cSystem.Int32\3\0\0\0"                                 /* typeof(int), Wednesday */
	     "\2\0\x53\x51\5Field\2\1\x54\x0e\x08Property\xff");
	return 20;
}
