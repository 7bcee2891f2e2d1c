dnl What the wire formats need.
AC_DEFUN([PP_PROTO], [
  PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3])
  AC_PATH_PROG([PROTOC_C], [protoc-c])
  AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing: install protobuf-c-compiler])])
])
