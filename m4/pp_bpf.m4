dnl eBPF for the daemon: used where its tools are found, unless asked for or against.
AC_DEFUN([PP_BPF], [
  AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf], [build the daemon without eBPF])], [], [with_bpf=check])
  AC_ARG_VAR([BPF_CC], [clang, for the BPF programs])
  AC_ARG_VAR([BPFTOOL], [bpftool, for their skeletons])
  bpf_missing=
  AS_IF([test "$with_bpf" != no], [
    AS_CASE([$host_cpu], [x86_64 | aarch64], [], [bpf_missing="$bpf_missing a-64-bit-CPU"])
    PKG_CHECK_MODULES([BPF], [libbpf >= 1.1 libelf], [], [bpf_missing="$bpf_missing libbpf-dev libelf-dev"])
    AC_PATH_PROG([BPF_CC], [clang])
    AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])
    test -n "$BPF_CC" || bpf_missing="$bpf_missing clang"
    test -n "$BPFTOOL" || bpf_missing="$bpf_missing bpftool"
    dnl Debian keeps asm/types.h in a folder that clang does not search for the BPF target.
    AC_SUBST([BPF_SYSTEM_INCLUDES], ["-idirafter $lt_sysroot/usr/include/$($CC -print-multiarch)"])
  ])
  AS_IF([test -n "$bpf_missing"], [
    AS_IF([test "$with_bpf" = yes], [AC_MSG_ERROR([eBPF needs:$bpf_missing])])
    AC_MSG_WARN([building without eBPF, which needs:$bpf_missing])
    with_bpf=no
  ])
  AM_CONDITIONAL([WITH_BPF], [test "$with_bpf" != no])
])
