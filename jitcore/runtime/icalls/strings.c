/* Strings, encodings and the digits of floating-point numbers. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"

#include <locale.h>
#include <stdlib.h>

static struct string *allocate(int32_t length)
{
	return string_new(length);
}

static int32_t offset_to_data(void)
{
	return offsetof(struct string, chars);
}

/* The console's and the default encoding are UTF-8 whatever the locale, as file names are. */
static struct string *get_code_page(int32_t *code_page)
{
	enum { UTF8 = 3, UTF8_WITHOUT_MARK = 0x10000000 };

	*code_page = UTF8 | UTF8_WITHOUT_MARK;
	return NULL;
}

/* The caller parses the result, so the host's locale must not choose the decimal point. */
static int32_t format_double(double value, const char *format, char *buffer, int32_t size)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	locale_t previous = uselocale(plain);
	int length = strfromd(buffer, size, format, value);

	uselocale(previous);
	freelocale(plain);
	return length;
}

const struct icall strings_icalls[] = {
        ICALL_TYPE("System.String"),
        ICALL("FastAllocateString", allocate),
        ICALL("InternalIntern", string_intern),
        ICALL("InternalIsInterned", string_find_interned),
        ICALL_TYPE("System.Runtime.CompilerServices.RuntimeHelpers"),
        ICALL("get_OffsetToStringData", offset_to_data),
        ICALL_TYPE("System.Text.EncodingHelper"),
        ICALL("InternalCodePage", get_code_page),
        ICALL_TYPE("Interop/Sys"),
        ICALL("DoubleToString", format_double),
        ICALL_END,
};
