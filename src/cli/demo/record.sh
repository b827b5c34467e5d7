#!/usr/bin/env bash
# Builds library.cpp with clang 22, and records the files that the demo carries.
set -euo pipefail
cd "$(dirname "$0")"
trap 'rm -f library' EXIT

clang++-22 -O2 -gmlt -fdebug-info-for-profiling -fmemory-profile -fno-omit-frame-pointer \
  -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls -fdebug-compilation-dir=. \
  -Wl,--build-id library.cpp -o library
MEMPROF_OPTIONS=log_path=stdout ./library 64 10 >monday.memprofraw
MEMPROF_OPTIONS=log_path=stdout ./library 64 500 >tuesday.memprofraw

# Symbolizing needs only the debug info and the allocators' names, not the runtime's code.
objcopy --only-keep-debug library library.debug
objcopy --strip-all --keep-section='.debug_*' \
  -K malloc -K _Znwm -K _Znam -K memprof.module_ctor library.debug
chmod -x library.debug
