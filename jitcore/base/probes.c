#include "jitcore/base/probes.h"

#define AS_DEFINITION(name) \
	volatile unsigned short pitchpipe_##name##_semaphore __attribute__((section(".probes"), used));
PROBES(AS_DEFINITION)
