/* System.Diagnostics.Process. */
#include "jitcore/runtime/icalls/tables.h"

#include <unistd.h>

const struct icall process_icalls[] = {
        ICALL_TYPE("Microsoft.Win32.NativeMethods"),
        ICALL("GetCurrentProcessId", getpid),
        ICALL_END,
};
