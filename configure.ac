AC_INIT([Tenon], [0.2.0], [], [tenon])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([compiler/ir/graph.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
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
dnl Check may be installed after this has run, so it is looked up only when the tests are built.
find_check='PKG_CONFIG_PATH="$(PKG_CONFIG_PATH)" $(PKG_CONFIG) check'
AC_SUBST([CHECK_CFLAGS], ["\`$find_check --cflags\`"])
AC_SUBST([CHECK_LIBS], ["\`$find_check --libs\`"])

dnl libclang is loaded at run time, so only its headers and its path are needed here.
AC_ARG_WITH([libclang],
    [AS_HELP_STRING([--with-libclang@<:@=PREFIX@:>@], [read C: prototypes, arrays, audit (default: if found)])],
    [], [with_libclang=check])
AC_MSG_CHECKING([for libclang])
AS_CASE([$with_libclang],
    [no], [clang_prefixes=],
    [yes|check], [clang_prefixes="/usr /usr/local /opt/homebrew/opt/llvm $(echo /usr/lib/llvm-[[1-9]][[0-9]])"],
    [clang_prefixes=$with_libclang])
libclang_path=no
for clang_prefix in $clang_prefixes; do
    for clang_library in "$clang_prefix"/lib*/libclang.so "$clang_prefix"/lib/libclang.dylib; do
        for clang_resources in "$clang_prefix"/lib*/clang/*; do
            if test -f "$clang_prefix/include/clang-c/Index.h" && test -f "$clang_library" &&
                test -f "$clang_resources/include/stddef.h"; then
                libclang_path=$(realpath "$clang_library")
                libclang_resources=$clang_resources
                LIBCLANG_CPPFLAGS="-idirafter $clang_prefix/include"
            fi
        done
    done
done
AC_MSG_RESULT([$libclang_path])
AS_IF([test "$libclang_path" != no], [
    AC_SEARCH_LIBS([dlopen], [dl])
    AC_DEFINE_UNQUOTED([LIBCLANG_PATH], ["$libclang_path"], [The library to load.])
    AC_DEFINE_UNQUOTED([LIBCLANG_RESOURCES], ["$libclang_resources"], [Where its own headers are.])
], [test "$with_libclang" != no && test "$with_libclang" != check], [AC_MSG_ERROR([libclang was not found])])
AC_SUBST([LIBCLANG_CPPFLAGS])
AM_CONDITIONAL([HAVE_LIBCLANG], [test "$libclang_path" != no])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
