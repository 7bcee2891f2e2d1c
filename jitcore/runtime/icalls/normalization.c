#include "jitcore/runtime/icalls/normalization.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <stdlib.h>
#include <uninorm.h>
#include <unistr.h>

static uninorm_t library_form(int32_t form)
{
	enum { FORM_C = 1, FORM_D = 2, FORM_KC = 5, FORM_KD = 6 };

	switch (form) {
	case FORM_C:
		return UNINORM_NFC;
	case FORM_D:
		return UNINORM_NFD;
	case FORM_KC:
		return UNINORM_NFKC;
	case FORM_KD:
		return UNINORM_NFKD;
	default:
		throw_argument("normalizationForm", "Invalid normalization form.");
	}
}

/* The string itself if nothing changes. */
struct string *string_normalize(struct string *string, int32_t form)
{
	uninorm_t wanted = library_form(form);

	if (u16_check(string->chars, string->length))
		throw_argument("strInput", "The string holds an unpaired surrogate.");
	/* A result that outgrows the room is malloc'd, and a throw would leak it: only its length is used. */
	for (size_t length = (size_t)string->length;;) {
		uint16_t *room = scratch_new_data(++length * sizeof(*room));
		uint16_t *normal = u16_normalize(wanted, string->chars, string->length, room, &length);

		if (!normal)
			throw_out_of_memory();
		if (normal == room)
			return u16_cmp2(normal, length, string->chars, string->length) == 0
			               ? string
			               : string_from_utf16(normal, (intptr_t)length);
		free(normal);
	}
}

bool string_is_normalized(struct string *string, int32_t form)
{
	return string_normalize(string, form) == string;
}
