/*
 * Cultures. The class library has the invariant one and the collation tables. The only others are "en-US",
 * which programs commonly name to get fixed formats, and its parent.
 */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"

#include <string.h>

enum { INVARIANT_ID = 127, ENGLISH_ID = 9, GREGORIAN = 0x101 };

static const struct culture {
	int32_t id, parent_id;
	const char *name, *display_name, *territory;
} cultures[] = {
        {ENGLISH_ID, INVARIANT_ID, "en", "English", NULL},
        {1033, ENGLISH_ID, "en-US", "English (United States)", "US"},
};

#define TEXTS(...) \
	texts_new((const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

static struct array *texts_new(const char *const *texts, size_t count)
{
	struct array *array = vector_new(type_primitive(TYPE_STRING), (intptr_t)count);

	for (size_t i = 0; i < count; i++)
		ARRAY_AT(array, struct string *, i) = string_from_utf8(texts[i]);
	return array;
}

static bool describe(struct object *info, const struct culture *culture)
{
	static const struct {
		int32_t ansi, ebcdic, mac, oem;
		bool is_right_to_left;
		char list_separator;
	} code_pages = {1252, 37, 10000, 437, false, ','};

	FIELD(info, int32_t, "cultureID") = culture->id;
	FIELD(info, int32_t, "parent_lcid") = culture->parent_id;
	FIELD(info, int32_t, "default_calendar_type") = GREGORIAN;
	FIELD(info, struct string *, "m_name") = string_from_utf8(culture->name);
	FIELD(info, struct string *, "englishname") = string_from_utf8(culture->display_name);
	FIELD(info, struct string *, "nativename") = string_from_utf8(culture->display_name);
	FIELD(info, struct string *, "territory") = string_from_utf8(culture->territory);
	FIELD(info, struct string *, "iso2lang") = string_from_utf8("en");
	FIELD(info, struct string *, "iso3lang") = string_from_utf8("eng");
	FIELD(info, struct string *, "win3lang") = string_from_utf8("ENU");
	FIELD(info, struct array *, "native_calendar_names") = TEXTS("Gregorian Calendar");
	FIELD(info, const void *, "textinfo_data") = &code_pages;
	return true;
}

static bool describe_by_id(struct object *info, int32_t id)
{
	for (size_t i = 0; i < sizeof(cultures) / sizeof(*cultures); i++) {
		if (cultures[i].id == id)
			return describe(info, &cultures[i]);
	}
	return false;
}

static bool describe_by_name(struct object *info, struct string *name)
{
	for (size_t i = 0; i < sizeof(cultures) / sizeof(*cultures); i++) {
		if (strcasecmp(cultures[i].name, string_to_utf8(name)) == 0)
			return describe(info, &cultures[i]);
	}
	return false;
}

/* The class library puts the invariant culture in an empty first element. */
static struct array *list_cultures(bool wants_neutral, bool wants_specific)
{
	struct type *type = CORLIB_TYPE("System.Globalization", "CultureInfo");
	struct array *list = vector_new(type, 2 * wants_neutral + wants_specific);

	for (size_t i = wants_neutral; i < list->length; i++) {
		struct object *info = ARRAY_AT(list, struct object *, i) = object_new(type);

		describe(info, &cultures[wants_neutral ? i - 1 : 1]);
		FIELD(info, bool, "constructed") = true;
	}
	return list;
}

static void fill_times(struct object *data)
{
	FIELD(data, struct string *, "sAM1159") = string_from_utf8("AM");
	FIELD(data, struct string *, "sPM2359") = string_from_utf8("PM");
	FIELD(data, struct string *, "sTimeSeparator") = string_from_utf8(":");
	FIELD(data, struct array *, "saLongTimes") = TEXTS("h:mm:ss tt", "HH:mm:ss");
	FIELD(data, struct array *, "saShortTimes") = TEXTS("h:mm tt", "HH:mm");
}

/* After false, the class library fills what is still null from the invariant culture: the English names. */
static bool fill_dates(struct object *data, struct string *culture_name)
{
	if (culture_name->length) {
		FIELD(data, struct array *, "saShortDates") = TEXTS("M/d/yyyy", "yyyy-MM-dd");
		FIELD(data, struct array *, "saLongDates") = TEXTS("dddd, MMMM d, yyyy");
		FIELD(data, struct array *, "saYearMonths") = TEXTS("MMMM yyyy");
		FIELD(data, struct string *, "sMonthDay") = string_from_utf8("MMMM d");
	}
	return false;
}

/* Gives the symbols, and fills a NumberFormatEntryManaged, which names them by their offsets. */
static const void *fill_numbers(int32_t index, int32_t *entry)
{
	static const struct symbols {
		char point[2], comma[2], currency[2], nan[4], minus[2], plus[2], percent[2], per_mille[4];
		char infinity[9], minus_infinity[10];
	} symbols = {".", ",", "$", "NaN", "-", "+", "%", "\u2030", "Infinity", "-Infinity"};
#define AT(symbol) offsetof(struct symbols, symbol)
	/* clang-format off */
	static const int32_t fields[] = {
		2, AT(point), AT(comma), 3, -1, 0, 0, AT(currency), /* money: digits, separators, groups, patterns */
		AT(nan), AT(minus_infinity), AT(minus),
		2, AT(point), AT(comma), 3, -1, 1,                  /* numbers, likewise */
		AT(per_mille), 0, 0, AT(percent), AT(infinity), AT(plus),
	};
	/* clang-format on */
#undef AT

	(void)index;
	memcpy(entry, fields, sizeof(fields));
	return &symbols;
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
        ICALL("construct_internal_locale_from_lcid", describe_by_id),
        ICALL("construct_internal_locale_from_name", describe_by_name),
        ICALL("internal_get_cultures", list_cultures),
        ICALL_TYPE("System.Globalization.RegionInfo"),
        ICALL("construct_internal_region_from_name", icall_false),
        ICALL_TYPE("System.Globalization.CalendarData"),
        ICALL("fill_calendar_data", fill_dates),
        ICALL_TYPE("System.Globalization.CultureData"),
        ICALL("fill_culture_data", fill_times),
        ICALL("fill_number_data", fill_numbers),
        ICALL_TYPE("System.Globalization.CompareInfo"),
        ICALL("internal_compare_icall", compare),
        ICALL("internal_index_icall", find),
        ICALL_END,
};
