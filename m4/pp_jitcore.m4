dnl What the CIL runtime needs.
AC_DEFUN([PP_JITCORE], [
  PKG_CHECK_MODULES([GC], [bdw-gc >= 8.2])
  PKG_CHECK_MODULES([FFI], [libffi])
  AC_CHECK_LIB([unistring], [u16_mbtouc_aux], [UNISTRING_LIBS=-lunistring], [AC_MSG_ERROR([libunistring is missing])])
  AC_SUBST([UNISTRING_LIBS])
  AC_CHECK_HEADERS([sys/sdt.h])
  AC_PATH_PROG([MCS], [mcs])
  AS_IF([test -z "$MCS"], [AC_MSG_WARN([mcs is missing, so System.Runtime.JitInfo.dll is left out])])
  AM_CONDITIONAL([HAVE_MCS], [test -n "$MCS"])
  PKG_CHECK_MODULES([ZLIB], [zlib])
  PKG_CHECK_MODULES([MD], [libmd])
  AC_DEFINE([GC_THREADS], [1], [libgc is used from many threads.])
  AC_DEFINE([GC_NO_THREAD_REDIRECTS], [1], [The runtime registers its own threads with libgc.])
  AC_ARG_WITH([class-library],
    [AS_HELP_STRING([--with-class-library=DIR], [where mscorlib.dll is @<:@/usr/lib/mono/4.5@:>@])],
    [], [with_class_library=/usr/lib/mono/4.5])
  AC_DEFINE_UNQUOTED([CLASS_LIBRARY_DIR], ["$with_class_library"], [Default folder of mscorlib.dll.])
  AS_CASE([$host_cpu],
    [x86_64], [jit_target=x64],
    [aarch64], [jit_target=arm64],
    [arm | armv7* | armv8l], [jit_target=armv7],
    [AC_MSG_ERROR([there is no code generator for $host_cpu])])
  AM_CONDITIONAL([TARGET_X64], [test "$jit_target" = x64])
  AM_CONDITIONAL([TARGET_ARM64], [test "$jit_target" = arm64])
  AM_CONDITIONAL([TARGET_ARMV7], [test "$jit_target" = armv7])
])
