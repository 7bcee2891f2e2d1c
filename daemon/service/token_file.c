#include "daemon/service/token_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

const char *token_file_read(const char *path, char token[TOKEN_SIZE])
{
	static const char spaces[] = " \t\r\n", byte_order_mark[] = "\xEF\xBB\xBF";
	FILE *file = fopen(path, "re");
	if (!file)
		return strerror(errno);
	size_t size = fread(token, 1, TOKEN_SIZE - 1, file);
	int error = ferror(file) ? errno : 0;
	fclose(file);
	if (error)
		return strerror(error);
	token[size] = '\0';

	const char *start = token + (strncmp(token, byte_order_mark, 3) == 0 ? 3 : 0);
	start += strspn(start, spaces);
	size_t length = strcspn(start, spaces);
	if (!length || size == TOKEN_SIZE - 1 ||
	    start + length + strspn(start + length, spaces) != token + size)
		return "expected one word of UTF-8 text, under 4 KB";
	memmove(token, start, length);
	token[length] = '\0';
	return NULL;
}
