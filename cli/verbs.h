/* The verbs: one row gives a verb its function, its options and its help. */
#ifndef CLI_VERBS_H
#define CLI_VERBS_H

#include "cli/options.h"

/* X(name, option groups, formats with the default first, operands, summary) */
#define VERBS(X)                                                                                       \
	X(ps, FOR_LINK, "text|json", "", "List the runtimes on the host")                              \
	X(top, FOR_LINK | FOR_STREAM | FOR_SORTING, "text|jsonl", "", "Watch all runtimes at once")    \
	X(snapshot, FOR_LINK | FOR_TARGET, "text|json", "", "Print a process's counters once")         \
	X(monitor, FOR_LINK | FOR_TARGET | FOR_STREAM | FOR_COUNTERS | FOR_MONITOR, "text|jsonl",      \
	  "[-- COMMAND...]", "Watch a process's counters live")                                        \
	X(collect, FOR_LINK | FOR_TARGET | FOR_STREAM | FOR_COUNTERS | FOR_OUTPUT, "csv|json|jsonl",   \
	  "[-- COMMAND...]", "Record a process's counters in a file")                                  \
	X(pitch, FOR_LINK | FOR_TARGET | FOR_PITCH, "text|json", "", "Free code that is not in use")   \
	X(budget, FOR_LINK | FOR_TARGET, "text|json", "[SIZE|none]", "Show or change the code budget") \
	X(methods, FOR_LINK | FOR_TARGET | FOR_SORTING, "text|json", "", "List compiled methods")      \
	X(pauses, FOR_LINK | FOR_TARGET | FOR_PAUSES, "text|json|jsonl", "",                           \
	  "Show how long threads took to stop, and which was late")                                    \
	X(profile, FOR_LINK | FOR_TARGET | FOR_OUTPUT, "",                                             \
	  "save | show [--format json] FILE | merge -o OUT FILE... | compact -o OUT FILE",             \
	  "Save a process's profile, or work on profile files")                                        \
	X(decode, 0, "text|jsonl", "FILE.nettrace", "Print the events of a trace file")

/* Each returns the exit status. */
#define DECLARE_VERB(name, ...) int verb_##name(const struct options *options);
VERBS(DECLARE_VERB)
#undef DECLARE_VERB

/* argv[0] is "profile". Does not return if the action is one on files. */
void profile_hand_over(char **argv);

#endif
