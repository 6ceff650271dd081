AC_INIT([Tenon], [0.1.0], [], [tenon])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([compiler/ir/graph.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LEX([noyywrap])
AC_PROG_YACC
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is needed; ./bootstrap packages installs or lists all])])
AC_CHECK_PROGS([PYTEST], [pytest-3 pytest], [pytest])
AM_CONDITIONAL([CAN_RUN_TENON], [test "$cross_compiling" != yes])
LIBS="$LIBS -lm"
PKG_CHECK_MODULES([LIBRARIES], [jansson libzip libprotobuf-c])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([make check needs the Check library])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
