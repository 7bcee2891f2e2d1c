#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/page.h"
#include "cli/verbs.h"

#define AS_VERB(name, groups, formats, operands, summary) \
	{#name, groups, formats, operands, summary, verb_##name},
static const struct verb verbs[] = {VERBS(AS_VERB)};
#undef AS_VERB

static void print_help(void)
{
	puts("Usage: pitchpipe VERB [OPTION...]\n"
	     "Shows what the JIT compilers on this host are doing, and frees code that is not in use.\n");
	for (size_t i = 0; i < ARRAY_LENGTH(verbs); i++)
		printf("  %-9s %s\n", verbs[i].name, verbs[i].summary);
	puts("\n'pitchpipe VERB --help' lists a verb's options.");
}

static const struct verb *find_verb(const char *name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(verbs); i++)
		if (!strcmp(name, verbs[i].name))
			return &verbs[i];
	die(EXIT_BAD_ARGUMENT, "unknown verb '%s'; 'pitchpipe --help' lists them", name);
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, ""); /* Numbers stay in the C locale. */
	signal(SIGPIPE, SIG_IGN);
	if (argc < 2)
		die(EXIT_BAD_ARGUMENT, "a verb is missing; 'pitchpipe --help' lists them");

	int status = 0;
	if (!strcmp(argv[1], "help") && argc > 2) {
		options_print_help(find_verb(argv[2]));
	} else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help();
	} else if (!strcmp(argv[1], "--version")) {
		puts(PACKAGE_STRING);
	} else {
		const struct verb *verb = find_verb(argv[1]);
		if (verb->run == verb_profile)
			profile_hand_over(argv + 1);
		struct options options = options_parse(verb, argc - 1, argv + 1);
		status = verb->run(&options);
	}
	output_flush();
	return status;
}
