#!/usr/bin/env bash
# Makes the benchmark's second corpus: protoc with MemProf's instrumentation, and 20 raw profiles of it.
#
# Usage: protoc.sh SOURCES DIR
#
# SOURCES is the unpacked protobuf 3.21.12, which `apt-get source protobuf` fetches on Debian 12.
# It needs clang 22 with its runtime libraries, CMake and make. DIR gets `protoc` and `runs/`.
set -euo pipefail
sources=$(realpath "${1:?usage: $0 SOURCES DIR}")
mkdir -p "${2:?usage: $0 SOURCES DIR}"
cd "$2"

if [[ ! -x protoc ]]; then
  flags=(
    -O1 -DNDEBUG -w -fmemory-profile -gmlt -fdebug-info-for-profiling -fdebug-compilation-dir=.
    -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls
  )
  CC=clang-22 CXX=clang++-22 CXXFLAGS="${flags[*]}" LDFLAGS=-Wl,--build-id \
    cmake -S "$sources" -B build -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF
  cmake --build build --target protoc --parallel "$(nproc)"
  cp build/protoc protoc
fi

# Each run compiles one of protobuf's own schemas to six languages.
schemas=(
  descriptor compiler/plugin api type struct map_unittest map_proto2_unittest map_lite_unittest
  test_messages_proto2 test_messages_proto3 unittest unittest_custom_options unittest_lite
  unittest_mset unittest_no_field_presence unittest_optimize_for unittest_proto3
  unittest_proto3_arena unittest_proto3_optional unittest_well_known_types
)
rm -rf runs generated
mkdir runs generated
number=0
for schema in "${schemas[@]}"; do
  number=$((number + 1))
  MEMPROF_OPTIONS=log_path=generated/profile:malloc_context_size=255 ./protoc -I "$sources/src" \
    --{cpp,java,kotlin,python,csharp,objc}_out=generated "google/protobuf/$schema.proto"
  mv generated/profile.* "$(printf 'runs/%02d-%s.memprofraw' "$number" "${schema##*/}")"
done
rm -r generated
