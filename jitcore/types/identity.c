/* Assembly names: version, culture and public key token. */
#include "jitcore/types/loader.h"

#include <sha1.h>
#include <stdio.h>

enum { FLAG_WHOLE_KEY = 0x1, FLAG_RETARGETABLE = 0x100 };

/* The last 8 bytes of the key's SHA-1, reversed. */
void public_key_token(const uint8_t *key, size_t size, uint8_t token[8])
{
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	SHA1Init(&context);
	SHA1Update(&context, key, size);
	SHA1Final(digest, &context);
	for (unsigned index = 0; index < 8; index++)
		token[index] = digest[SHA1_DIGEST_LENGTH - 1 - index];
}

struct assembly_identity assembly_identity(const struct image *image, uint32_t reference)
{
	/* The two tables have these columns in the same order. */
	enum { FLAGS = 4, KEY, NAME, CULTURE };
	enum column version = reference ? ASSEMBLY_REF_VERSION : ASSEMBLY_VERSION;
	uint32_t row = reference ? reference : 1;
	struct assembly_identity identity = {
	        .name = image_string(image, version + NAME, row),
	        .culture = image_string(image, version + CULTURE, row),
	        .flags = image_cell(image, version + FLAGS, row),
	        .key = image_blob(image, version + KEY, row),
	};
	size_t size = blob_left(&identity.key);

	for (unsigned part = 0; part < 4; part++)
		identity.version[part] = (uint16_t)image_cell(image, version + part, row);
	identity.has_token = size >= sizeof(identity.token);
	if (size == sizeof(identity.token) && !(identity.flags & FLAG_WHOLE_KEY))
		memcpy(identity.token, blob_take(&identity.key, size), size);
	else if (identity.has_token)
		public_key_token(identity.key.next, size, identity.token);
	return identity;
}

size_t identity_format(const struct assembly_identity *identity, char *buffer, size_t size)
{
	const uint16_t *version = identity->version;
	char token[17] = "null";

	for (unsigned index = 0; identity->has_token && index < 8; index++)
		snprintf(token + 2 * index, 3, "%02x", identity->token[index]);
	return (size_t)snprintf(buffer, size, "%s, Version=%u.%u.%u.%u, Culture=%s, PublicKeyToken=%s%s",
	                        identity->name, version[0], version[1], version[2], version[3],
	                        *identity->culture ? identity->culture : "neutral", token,
	                        identity->flags & FLAG_RETARGETABLE ? ", Retargetable=Yes" : "");
}
