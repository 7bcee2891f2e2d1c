/* pitchpipe-profile: what `pitchpipe profile` does with files. The client itself links nothing of the
 * runtime. */
#include "cli/base.h"
#include "cli/output.h"
#include "jitcore/profile/file.h"
#include "tools/profile_view.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
        "expected 'show [--format text|json] FILE', 'merge -o OUT FILE...' or 'compact -o OUT FILE'";

static void read_file(const char *path, struct profile_set *set)
{
	struct error error;

	if (!profile_file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, set, &error))
		die(EXIT_REFUSED, "%s", error.message);
}

static int show(const char *path, bool as_json)
{
	struct profile_set set = {0};

	read_file(path, &set);
	profile_view_print(&set, as_json);
	profile_set_fini(&set);
	return EXIT_SUCCESS;
}

static int combine(char **paths, int count, bool compacts, const char *output)
{
	struct profile_set sum = {0};
	struct error error;

	for (int i = 0; i < count; i++) {
		struct profile_set set = {0};

		read_file(paths[i], &set);
		if (count > 1 && profile_view_is_compact(&set))
			die(EXIT_REFUSED,
			    "%s is compact, and has no samples to sum; merge the full profiles, then "
			    "compact",
			    paths[i]);
		profile_set_add_all(&sum, &set, compacts);
		profile_set_fini(&set);
	}
	uint32_t stale = profile_set_settle(&sum);
	if (!profile_file_write(output, &sum, &error))
		die(EXIT_REFUSED, "%s", error.message);
	if (stale)
		notice("stale profiles dropped: %u; where a method's IL differs, the last file's stands",
		       stale);
	profile_set_fini(&sum);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct option flags[] = {
	        {"output", required_argument, NULL, 'o'}, {"format", required_argument, NULL, 'f'}, {0}};
	const char *output = NULL, *format = "text";

	output_prepare();
	opterr = 0;
	for (int code; (code = getopt_long(argc, argv, "o:", flags, NULL)) != -1;) {
		if (code == '?')
			die(EXIT_BAD_ARGUMENT, "%s", usage);
		*(code == 'o' ? &output : &format) = optarg;
	}
	int count = argc - optind - 1;
	const char *action = count > 0 ? argv[optind] : "";
	char **paths = argv + optind + 1;

	if (output && strcmp(output, "-") == 0)
		die(EXIT_BAD_ARGUMENT, "-o takes a file here, not '-'");
	if (strcmp(action, "show") == 0 && count == 1 && !output &&
	    (strcmp(format, "text") == 0 || strcmp(format, "json") == 0))
		return show(*paths, strcmp(format, "json") == 0);
	if (output && (strcmp(action, "merge") == 0 || (strcmp(action, "compact") == 0 && count == 1)))
		return combine(paths, count, strcmp(action, "compact") == 0, output);
	die(EXIT_BAD_ARGUMENT, "%s", usage);
}
