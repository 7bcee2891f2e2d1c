#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/verbs.h"

/* A reader finds the old file or the new one, never a part. */
static void replace_file(const char *path, const ProtobufCBinaryData *content)
{
	char *draft = text_printf("%s.%d.tmp", path, getpid());
	FILE *file = fopen(draft, "wx");
	if (!file)
		die(EXIT_BROKEN, "cannot write %s: %s", path, strerror(errno));
	if (fwrite(content->data, 1, content->len, file) != content->len || fflush(file) != 0 ||
	    fsync(fileno(file)) != 0 || rename(draft, path) != 0) {
		int error = errno;
		unlink(draft);
		die(EXIT_BROKEN, "cannot write %s: %s", path, strerror(error));
	}
	fclose(file);
	free(draft);
}

static void save(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	(void)page;
	if (strcmp(options->output, "-") != 0)
		replace_file(options->output, &reply->profile);
	else
		fwrite(reply->profile.data, 1, reply->profile.len, stdout);
}

int verb_profile(const struct options *options)
{
	if (!options->operand || strcmp(options->operand, "save") != 0 || !options->output)
		die(EXIT_BAD_ARGUMENT, "expected 'pitchpipe profile save -p PID -o FILE'");
	if (!strcmp(options->output, "-") && isatty(STDOUT_FILENO))
		die(EXIT_BAD_ARGUMENT, "a profile is binary and is not written to a terminal");
	return client_report(options, request_for(PP__REQUEST__VERB__PROFILE), save);
}
