AC_PREREQ([2.69])
AC_INIT([pidprof], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST
dnl The stub is entered by indirect branches, and can call no library for its atomic operations.
AS_CASE([$host],
	[x86_64-*linux*], [STUB_CPU_FLAGS=-fcf-protection=branch],
	[aarch64-*linux*], [STUB_CPU_FLAGS="-mbranch-protection=bti -mno-outline-atomics"],
	[AC_MSG_ERROR([pidprof runs on Linux for x86-64 and arm64 only])])
AC_SUBST([STUB_CPU_FLAGS])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing; install pkg-config])])
PKG_PROG_PKG_CONFIG

AC_DEFUN([PIDPROF_MISSING], [AC_MSG_ERROR([$1 is missing; install $2 (Debian) or $3 (Fedora)])])

dnl PIDPROF_REQUIRE(VARIABLE, MODULES, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([PIDPROF_REQUIRE], [
	PKG_CHECK_MODULES([$1], [$2], [], [PIDPROF_MISSING([$2], [$3], [$4])])
	LIBRARY_CFLAGS="$LIBRARY_CFLAGS $$1_CFLAGS"
	LIBS="$LIBS $$1_LIBS"])

PIDPROF_REQUIRE([UNWIND], [libunwind-ptrace libunwind-generic], [libunwind-dev], [libunwind-devel])
PIDPROF_REQUIRE([DW], [libdw libelf], [libdw-dev], [elfutils-devel])
PIDPROF_REQUIRE([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
PIDPROF_REQUIRE([LZMA], [liblzma], [liblzma-dev], [xz-devel])
PIDPROF_REQUIRE([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev], [protobuf-c-devel])
PIDPROF_REQUIRE([JANSSON], [jansson], [libjansson-dev], [jansson-devel])
PIDPROF_REQUIRE([PCRE2], [libpcre2-8 >= 10.34], [libpcre2-dev], [pcre2-devel])
PIDPROF_REQUIRE([CURSES], [ncursesw], [libncurses-dev], [ncurses-devel])
AC_SUBST([LIBRARY_CFLAGS])

AC_CHECK_TOOL([OBJCOPY], [objcopy])
AS_IF([test -z "$OBJCOPY"], [PIDPROF_MISSING([objcopy], [binutils], [binutils])])
AC_CHECK_PROGS([PROTOC], [protoc-c protoc])
AS_IF([test -z "$PROTOC"], [PIDPROF_MISSING([protoc-c], [protobuf-c-compiler], [protobuf-c-compiler])])

AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [have_demangle_h=yes; break], [have_demangle_h=no])
AS_IF([test "$have_demangle_h" = no], [PIDPROF_MISSING([demangle.h], [libiberty-dev], [binutils-devel])])
AC_SEARCH_LIBS([rust_demangle_callback], [iberty], [], [PIDPROF_MISSING([libiberty], [libiberty-dev], [binutils-devel])])
AC_SEARCH_LIBS([log2], [m])

AC_ARG_WITH([argp-standalone],
	[AS_HELP_STRING([--with-argp-standalone@<:@=PREFIX@:>@], [use argp-standalone even if libc has argp])],
	[], [with_argp_standalone=no])
AS_IF([test "$with_argp_standalone" = no], [AC_CHECK_FUNC([argp_parse], [], [with_argp_standalone=yes])])
dnl Not -L or -isystem: a prefix such as conda's has its own ncurses and zlib, which would be found first.
AS_CASE([$with_argp_standalone], [no], [], [yes], [LIBS="-largp $LIBS"], [
	AS_MKDIR_P([argp])
	cp "$with_argp_standalone/include/argp.h" argp || AC_MSG_ERROR([argp-standalone is not in $with_argp_standalone])
	CPPFLAGS="-isystem argp $CPPFLAGS"
	LIBS="$with_argp_standalone/lib/libargp.a $LIBS"])
AC_LINK_IFELSE([AC_LANG_CALL([], [argp_parse])], [],
	[AC_MSG_ERROR([argp is missing; install argp-standalone, or give its prefix with --with-argp-standalone=PREFIX])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS=
saved_CFLAGS=$CFLAGS
for flag in -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wundef -Wvla -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough -Wlogical-op -Wduplicated-cond \
	-Wno-format-truncation
do
	CFLAGS="$saved_CFLAGS $WARNINGS -Werror $flag"
	AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])], [WARNINGS="$WARNINGS $flag"])
done
CFLAGS=$saved_CFLAGS
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
