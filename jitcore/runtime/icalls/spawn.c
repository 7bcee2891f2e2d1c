#include "jitcore/runtime/icalls/spawn.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/text.h"

#include <ctype.h>
#include <spawn.h>
#include <string.h>

/* Splits in place at white space, with a shell's quotes and backslashes. Nothing is expanded. */
static void split_arguments(char *text, char **words)
{
	for (char *to = text; *text;) {
		if (isspace((unsigned char)*text)) {
			text++;
			continue;
		}
		*words++ = to;
		for (char quote = 0; *text && (quote || !isspace((unsigned char)*text)); text++) {
			if (*text == '\\' && quote != '\'' && text[1] &&
			    strchr(quote ? "\"\\" : "\"\\' ", text[1]))
				*to++ = *++text;
			else if (quote ? *text == quote : *text == '"' || *text == '\'')
				quote = quote ? 0 : *text;
			else
				*to++ = *text;
		}
		text += *text != '\0';
		*to++ = '\0';
	}
}

/* A list ended by NULL, with `spare` empty places in front. */
static char **to_utf8_list(struct array *strings, size_t count, size_t spare)
{
	char **list = scratch_new((spare + count + 1) * sizeof(*list));

	for (size_t i = 0; i < count; i++)
		list[spare + i] = string_to_utf8(ARRAY_AT(strings, struct string *, i));
	return list;
}

/* From ArgumentList or from Arguments, after an empty place for the program's name. */
static char **arguments_of(struct object *start_info)
{
	struct object *collection = FIELD(start_info, struct object *, "_argumentList");
	struct object *list = collection ? FIELD(collection, struct object *, "items") : NULL;
	char *text = string_to_utf8(FIELD(start_info, struct string *, "arguments"));

	if (list && (!text || !*text))
		return to_utf8_list(FIELD(list, struct array *, "_items"), FIELD(list, int32_t, "_size"), 1);

	char **words = to_utf8_list(NULL, 0, 1 + (text ? strlen(text) : 0));

	if (text)
		split_arguments(text, words + 1);
	return words;
}

/* The child gets no blocked signal, and no ignored SIGPIPE, from the runtime. */
static int reset_signals(posix_spawnattr_t *attributes)
{
	sigset_t signals;

	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(attributes, &signals);
	return posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

pid_t spawn(struct object *start_info, struct array *variables, const int streams[3])
{
	char **words = arguments_of(start_info);
	char **environment =
	        variables ? to_utf8_list(variables, variables->length, 0) : managed_environment();
	const char *folder = string_to_utf8(FIELD(start_info, struct string *, "directory"));
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = -1;

	words[0] = string_to_utf8(FIELD(start_info, struct string *, "fileName"));
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);

	int failure = reset_signals(&attributes);

	for (int i = 0; i < 3 && !failure; i++)
		failure = streams[i] == i ? 0 : posix_spawn_file_actions_adddup2(&actions, streams[i], i);
	if (!failure && folder && *folder)
		failure = posix_spawn_file_actions_addchdir_np(&actions, folder);
	if (!failure) {
		thread_begin_blocking();
		failure = posix_spawnp(&pid, words[0], &actions, &attributes, words, environment);
		thread_end_blocking();
	}
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	errno = failure;
	return failure ? -1 : pid;
}
