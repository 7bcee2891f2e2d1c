#include <locale.h>
#include <string.h>

#include "cli/output.h"
#include "cli/page.h"
#include "cli/verbs.h"

#define AS_VERB(name, groups, formats, operands, summary) \
	{#name, groups, formats, operands, summary, verb_##name},
static const struct verb verbs[] = {VERBS(AS_VERB)};
#undef AS_VERB

static void print_help(void)
{
	struct page page = {0};
	page_line(&page, STYLE_PLAIN, "Usage: pitchpipe VERB [OPTION...]");
	page_line(&page, STYLE_PLAIN,
	          "Shows what the JIT compilers on this host are doing, and frees code that is not in use.");
	page_blank(&page);
	for (size_t i = 0; i < ARRAY_LENGTH(verbs); i++)
		page_line(&page, STYLE_PLAIN, "  %-9s %s", verbs[i].name, verbs[i].summary);
	page_blank(&page);
	page_line(&page, STYLE_PLAIN, "'pitchpipe VERB --help' lists a verb's options.");
	page_print(&page);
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
	output_prepare();
	if (argc < 2)
		die(EXIT_BAD_ARGUMENT, "a verb is missing; 'pitchpipe --help' lists them");

	int status = 0;
	if (!strcmp(argv[1], "help") && argc > 2) {
		options_print_help(find_verb(argv[2]));
	} else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help();
	} else if (!strcmp(argv[1], "--version")) {
		output_print(PACKAGE_STRING "\n", strlen(PACKAGE_STRING "\n"));
	} else {
		const struct verb *verb = find_verb(argv[1]);
		if (verb->run == verb_profile)
			profile_hand_over(argv + 1);
		struct options options = options_parse(verb, argc - 1, argv + 1);
		status = verb->run(&options);
	}
	return status;
}
