/* pitchpipe-replay: compiles a recorded run again, to time this build's compiler and compare its code. */
#include "jitcore/base/clock.h"
#include "jitcore/compiler/recording/replay.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_DIFFERENT = 1, EXIT_TROUBLE = 2 }; /* as diff's */

static const char usage[] =
        "Usage: pitchpipe-replay [--rounds N] [--method TEXT] [--dump FOLDER] RECORDING\n"
        "  --rounds N     time the best of N rounds (3)\n"
        "  --method TEXT  only the methods whose names hold TEXT\n"
        "  --dump FOLDER  write the code of each changed method, as NUMBER.old and NUMBER.new\n";

struct options {
	long rounds;
	const char *method, *dump;
};

struct tier_sums {
	uint64_t methods, changed, unanswered;
	uint64_t il_bytes, old_bytes, new_bytes; /* of those that were answered */
	uint64_t best_ns;
};

static void dump(const char *folder, unsigned number, const char *ending, const void *code, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%u.%s", folder, number, ending);
	FILE *file = fopen(path, "w");
	if (!file || (size && fwrite(code, 1, size, file) != size) || fclose(file) != 0)
		err(EXIT_TROUBLE, "cannot write %s", path);
}

static void print_method(unsigned number, const struct recorded_compilation *old, const char *change)
{
	printf("%6u  %-12s %-18s ", number, tier_name(old->request.tier), change);
	for (const char *at = recorded_name(old); *at; at++)
		putchar(*at >= ' ' && *at <= '~' ? *at : '?');
	putchar('\n');
}

static void compare(unsigned number, const struct recorded_compilation *old, const struct code_image *image,
                    const struct options *options, struct tier_sums *sums)
{
	char change[32];

	sums->methods++;
	if (!image) {
		sums->unanswered++;
		print_method(number, old, "asks a new query");
		return;
	}
	sums->il_bytes += image->il_size;
	sums->old_bytes += old->code_size;
	sums->new_bytes += image->code_size;
	if (image->size == old->image_size &&
	    (!image->size || memcmp(image->bytes, recorded_image(old), image->size) == 0))
		return;
	sums->changed++;
	snprintf(change, sizeof(change), "%u -> %u bytes", old->code_size, image->code_size);
	print_method(number, old, change);
	if (options->dump) {
		dump(options->dump, number, "old", recorded_image(old), old->code_size);
		dump(options->dump, number, "new", image->bytes, image->code_size);
	}
}

static void run_round(const struct recording *recording, const struct options *options, bool is_first,
                      struct tier_sums *sums)
{
	struct arena scratch = {0};
	uint64_t ns[TIER_COUNT] = {0};
	unsigned number = 0;

	for (const struct recorded_compilation *old = NULL; (old = recording_next(recording, old));
	     number++) {
		struct code_image image;

		if (!strstr(recorded_name(old), options->method))
			continue;
		uint64_t start = clock_ns();
		bool is_answered = replay_compilation(recording, old, &scratch, &image) == REPLAY_DONE;
		if (is_answered)
			ns[old->request.tier] += clock_ns() - start;
		if (is_first)
			compare(number, old, is_answered ? &image : NULL, options, &sums[old->request.tier]);
		arena_reset(&scratch);
	}
	arena_release(&scratch);
	for (enum tier tier = 0; tier < TIER_COUNT; tier++)
		if (is_first || ns[tier] < sums[tier].best_ns)
			sums[tier].best_ns = ns[tier];
}

/* Returns whether every method came out the same. */
static bool print_sums(const struct tier_sums *sums)
{
	bool is_same = true;

	printf("%-12s %8s %8s %10s %10s %10s %10s %9s %8s\n", "tier", "methods", "changed", "unanswered",
	       "IL", "old code", "new code", "ms", "IL MB/s");
	for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
		const struct tier_sums *sum = &sums[tier];
		double ms = (double)sum->best_ns / NS_PER_MS;

		printf("%-12s %8" PRIu64 " %8" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64
		       " %9.3f %8.2f\n",
		       tier_name(tier), sum->methods, sum->changed, sum->unanswered, sum->il_bytes,
		       sum->old_bytes, sum->new_bytes, ms, ms > 0 ? (double)sum->il_bytes / ms / 1000 : 0);
		is_same &= !sum->changed && !sum->unanswered;
	}
	return is_same;
}

static _Noreturn void refuse(void)
{
	fputs(usage, stderr);
	exit(EXIT_TROUBLE);
}

int main(int argc, char **argv)
{
	static const struct option flags[] = {{"rounds", required_argument, NULL, 'r'},
	                                      {"method", required_argument, NULL, 'm'},
	                                      {"dump", required_argument, NULL, 'd'},
	                                      {0}};
	struct options options = {.rounds = 3, .method = ""};

	for (int code; (code = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
		if (code == 'r')
			options.rounds = strtol(optarg, NULL, 10);
		else if (code == '?')
			refuse();
		else
			*(code == 'm' ? &options.method : &options.dump) = optarg;
	}
	if (optind != argc - 1 || options.rounds < 1)
		refuse();

	struct recording recording;
	struct error error;
	struct tier_sums sums[TIER_COUNT] = {0};

	if (!recording_read(argv[optind], &recording, &error))
		errx(EXIT_TROUBLE, "%s", error.message);
	if (recording.is_cut_short)
		warnx("%s is cut short; its last compilation is left out", argv[optind]);
	for (long round = 0; round < options.rounds; round++)
		run_round(&recording, &options, round == 0, sums);
	free(recording.header);
	return print_sums(sums) ? EXIT_SUCCESS : EXIT_DIFFERENT;
}
