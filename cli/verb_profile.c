/* Profile files are read and written by pitchpipe-profile, which is built from the runtime's own code. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/output.h"
#include "cli/verbs.h"

/* It is installed beside this program. Its first argument is filled in here. */
static _Noreturn void become_tool(char **argv)
{
	char *self = realpath("/proc/self/exe", NULL);
	argv[0] = text_printf("%s/pitchpipe-profile", self ? dirname(self) : ".");
	if (self)
		execv(argv[0], argv);
	die(EXIT_BROKEN, "cannot run %s: %s", argv[0], strerror(errno));
}

void profile_hand_over(char **argv)
{
	const char *action = argv[1] ? argv[1] : "";
	for (char **word = argv; *word; word++)
		if (!strcmp(*word, "--help") || !strcmp(*word, "-h"))
			return;
	if (!strcmp(action, "show") || !strcmp(action, "merge") || !strcmp(action, "compact"))
		become_tool(argv);
}

static void save(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	(void)page;
	if (!strcmp(options->output, "-")) {
		output_print(reply->profile.data, reply->profile.len);
		return;
	}
	/* A merge of one checks what the process sent, and writes it atomically. */
	int fd = memfd_create("profile", 0);
	if (fd < 0 || write(fd, reply->profile.data, reply->profile.len) != (ssize_t)reply->profile.len ||
	    dup2(fd, STDIN_FILENO) < 0)
		die(EXIT_BROKEN, "cannot hold the profile: %s", strerror(errno));
	become_tool((char *[]){NULL, (char *)"merge", (char *)"-o", options->output, (char *)"-", NULL});
}

int verb_profile(const struct options *options)
{
	if (!options->operand || strcmp(options->operand, "save") != 0 || !options->output)
		die(EXIT_BAD_ARGUMENT,
		    "expected 'pitchpipe profile save -p PID -o FILE', or show, merge or compact");
	if (!strcmp(options->output, "-") && isatty(STDOUT_FILENO))
		die(EXIT_BAD_ARGUMENT, "a profile is binary and is not written to a terminal");
	return client_report(options, request_for(PP__REQUEST__VERB__PROFILE), save);
}
