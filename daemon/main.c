#include <stdlib.h>

#include "daemon/daemon.h"
#include "daemon/log.h"

enum { EXIT_USAGE = 2 };

int main(int argc, char **argv)
{
	struct arguments arguments;
	char error[CONFIG_ERROR_SIZE];
	if (!arguments_parse(&arguments, argc, argv, error)) {
		log_line(LOG_ERR, "%s", error);
		return EXIT_USAGE;
	}
	switch (arguments.action) {
	case ACTION_HELP:
		arguments_print_help(stdout);
		return EXIT_SUCCESS;
	case ACTION_VERSION:
		puts("pitchpiped " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	case ACTION_CHECK_CONFIG:
		return daemon_check_config(&arguments);
	default:
		return daemon_run(&arguments);
	}
}
