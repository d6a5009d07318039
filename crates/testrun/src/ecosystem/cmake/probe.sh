#!/bin/sh
# Builds a project's libraries, compiles one file against them, and runs it.
# Its arguments are the build command, the compiler's flags, the file, and then the program's own arguments.
rebuild=$1 flags=$2 file=$3
shift 3
eval "$rebuild" >"$TMPDIR/build.log" 2>&1 || { tail -n 40 "$TMPDIR/build.log"; exit 125; }
case $file in
  *.c) compiler="${CC:-cc}" ;;
  *) compiler="${CXX:-c++} -std=gnu++2a" ;;
esac
eval "$compiler -g -w -I. \"\$file\" $flags -pthread -lm -o \"\$TMPDIR/probe\"" || exit 125
exec "$TMPDIR/probe" "$@"
