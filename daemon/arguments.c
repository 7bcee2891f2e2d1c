#include "daemon/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_CONFIG_PATH SYSCONFDIR "/pitchpipe/pitchpiped.conf"

enum {
	OPTION_CONFIG = 'c',
	OPTION_CHECK = 't',
	OPTION_HELP = 'h',
	OPTION_VERSION = 'V',
	OPTION_SETTING = 256
};

bool arguments_parse(struct arguments *arguments, int argc, char **argv, char error[CONFIG_ERROR_SIZE])
{
	struct option options[SETTINGS_MAX + 5] = {{"config", required_argument, NULL, OPTION_CONFIG},
	                                           {"check-config", no_argument, NULL, OPTION_CHECK},
	                                           {"help", no_argument, NULL, OPTION_HELP},
	                                           {"version", no_argument, NULL, OPTION_VERSION}};
	struct option *option = options + 4;
	for (size_t i = 0; i < setting_count; i++)
		if (setting_table[i].help)
			*option++ = (struct option){setting_table[i].key,
			                            setting_table[i].type == BOOLEAN ? optional_argument
			                                                             : required_argument,
			                            NULL, OPTION_SETTING + (int)i};
	*arguments = (struct arguments){0};
	*error = '\0';
	optind = 0;
	for (int found; !*error && (found = getopt_long(argc, argv, ":c:hV", options, NULL)) != -1;) {
		if (found >= OPTION_SETTING)
			arguments->values[found - OPTION_SETTING] = optarg ? optarg : "yes";
		else if (found == OPTION_CONFIG)
			arguments->config_path = optarg;
		else if (found == ':' || found == '?')
			snprintf(error, CONFIG_ERROR_SIZE,
			         found == ':' ? "%s needs a value" : "%s is not an option; see --help",
			         argv[optind - 1]);
		else
			arguments->action = found == OPTION_CHECK  ? ACTION_CHECK_CONFIG
			                    : found == OPTION_HELP ? ACTION_HELP
			                                           : ACTION_VERSION;
	}
	if (arguments->action == ACTION_CHECK_CONFIG && !arguments->config_path && optind < argc)
		arguments->config_path = argv[optind++];
	if (!*error && optind < argc)
		snprintf(error, CONFIG_ERROR_SIZE, "unexpected argument '%s'; see --help", argv[optind]);
	return !*error;
}

const char *arguments_config_path(const struct arguments *arguments)
{
	if (arguments->config_path)
		return arguments->config_path;
	return access(DEFAULT_CONFIG_PATH, F_OK) == 0 || errno != ENOENT ? DEFAULT_CONFIG_PATH : NULL;
}

void arguments_print_help(FILE *out)
{
	fputs("Usage: pitchpiped [OPTION]...\n"
	      "Watches the JIT compilers of every .NET and Pitchpipe runtime on this host.\n\n"
	      "  --config FILE             the configuration (" DEFAULT_CONFIG_PATH ")\n"
	      "  --check-config            check it and the files that it names, and print the result\n",
	      out);
	for (size_t i = 0; i < setting_count; i++)
		if (setting_table[i].help)
			fprintf(out, "  --%s %-*s%s\n", setting_table[i].key,
			        23 - (int)strlen(setting_table[i].key), setting_table[i].argument,
			        setting_table[i].help);
	fputs("  --help, --version\n", out);
}
