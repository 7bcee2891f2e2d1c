/* Cultures. Only the invariant one exists; the class library has its data and its collation tables. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/tables.h"

#include <string.h>

/* The class library puts the invariant culture in an empty first element. */
static struct array *list_cultures(bool wants_neutral)
{
	return vector_new(CORLIB_TYPE("System.Globalization", "CultureInfo"), wants_neutral);
}

static int fold(uint16_t unit, bool ignores_case)
{
	return ignores_case && unit >= 'a' && unit <= 'z' ? unit - 'a' + 'A' : unit;
}

/* This and find() compare code units. They run only when the library's own collation is switched off. */
static int32_t compare(const uint16_t *left, int32_t left_length, const uint16_t *right, int32_t right_length,
                       int32_t options)
{
	enum { IGNORE_CASE = 1, ORDINAL_IGNORE_CASE = 0x10000000 };
	bool ignores_case = options & (IGNORE_CASE | ORDINAL_IGNORE_CASE);

	for (int32_t i = 0; i < left_length && i < right_length; i++) {
		int difference = fold(left[i], ignores_case) - fold(right[i], ignores_case);

		if (difference)
			return difference < 0 ? -1 : 1;
	}
	return (left_length > right_length) - (left_length < right_length);
}

/* Searches `count` units that begin at `start` or, backwards, that end there. */
static int32_t find(const uint16_t *text, int32_t start, int32_t count, const uint16_t *wanted,
                    int32_t length, bool is_forwards)
{
	for (int32_t tried = 0; tried <= count - length; tried++) {
		int32_t at = is_forwards ? start + tried : start + 1 - length - tried;

		if (memcmp(text + at, wanted, length * sizeof(*text)) == 0)
			return at;
	}
	return -1;
}

const struct icall culture_icalls[] = {
        ICALL_TYPE("System.Globalization.CultureInfo"),
        ICALL("get_current_locale_name", icall_null),
        ICALL("construct_internal_locale_from_lcid", icall_false),
        ICALL("construct_internal_locale_from_name", icall_false),
        ICALL("internal_get_cultures", list_cultures),
        ICALL_TYPE("System.Globalization.RegionInfo"),
        ICALL("construct_internal_region_from_name", icall_false),
        ICALL_TYPE("System.Globalization.CalendarData"),
        ICALL("fill_calendar_data", icall_false),
        ICALL_TYPE("System.Globalization.CompareInfo"),
        ICALL("internal_compare_icall", compare),
        ICALL("internal_index_icall", find),
        ICALL_END,
};
