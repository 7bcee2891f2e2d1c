/* For harnesses that take assemblies. It also gives libFuzzer a mutator that aims at their metadata. */
#pragma once

/* The programs that make has compiled into FUZZ_PROGRAMS, and badly damaged copies of them. */
void seed_assemblies(void);
