-- The built-in patterns that version 3 of the rules adds: the functions through which well-known
-- programs and libraries get all their memory, and code that is never the cause of a cost.
-- Like those of version 2, they are no migration.
INSERT OR IGNORE INTO wrapper_pattern (scope, pattern, is_builtin)
-- What starts a program or a thread, in glibc, musl and libstdc++.
SELECT 'c', value, 1 FROM json_each('[
  "_start", "_start_c", "libc_start_main_stage2", "start_thread", "thread_start",
  "clone", "clone3", "__clone", "__clone3", "execute_native_thread_routine"
]')
UNION ALL
-- The kernel's modules and its BPF programs. `[[]` matches an opening bracket.
SELECT 'library', value, 1 FROM json_each('["*.ko", "[[]bpf]"]')
UNION ALL
-- A method of Rust's standard library that is passed as a closure.
SELECT 'rust', value, 1 FROM json_each('["<<alloc::*", "<<core::*", "<<std::*"]')
UNION ALL
-- SQLite.
SELECT 'c', value, 1 FROM json_each('[
  "sqlite3Malloc", "sqlite3MallocZero", "sqlite3Realloc", "sqlite3MemMalloc", "sqlite3MemRealloc",
  "sqlite3_malloc*", "sqlite3_realloc*", "sqlite3DbMalloc*", "sqlite3DbRealloc*", "sqlite3DbStr*Dup",
  "sqlite3PageMalloc", "mallocWithAlarm", "dbMallocRawFinish", "dbReallocFinish"
]')
UNION ALL
-- Redis, Valkey and zlib.
SELECT 'c', value, 1 FROM json_each('[
  "z[mc]alloc", "z[mc]alloc_*", "zrealloc*", "ztry*alloc*", "zstrdup", "valkey_*alloc"
]')
UNION ALL
-- gnulib, libiberty and git.
SELECT 'c', value, 1 FROM json_each('[
  "x[in]malloc", "x[in2]realloc", "x2nrealloc", "x[zp]alloc", "xi[zc]alloc", "xcharalloc",
  "xreallocarray", "xmallocz", "xmemdup*", "do_xmalloc*", "rpl_*alloc*"
]')
UNION ALL
-- OpenSSL, FFmpeg, nginx and libuv.
SELECT 'c', value, 1 FROM json_each('[
  "CRYPTO_*alloc", "CRYPTO_*alloc_array", "CRYPTO_*dup", "OPENSSL_*alloc",
  "av_[mc]alloc*", "av_realloc*", "av_fast_*alloc*", "av_strdup", "av_memdup",
  "ngx_alloc", "ngx_calloc", "ngx_memalign", "uv__*alloc", "uv__reallocf", "uv__strdup"
]')
UNION ALL
-- Perl, Ruby, PHP and Lua.
SELECT 'c', value, 1 FROM json_each('[
  "Perl_safesys*alloc", "ruby_x*alloc*", "ruby_sized_xrealloc*", "objspace_x*alloc*",
  "__zend_*alloc", "luaM_*", "l_alloc"
]')
UNION ALL
-- What earlier releases left in the stacks of a jemalloc that is linked into the program.
SELECT 'function', value, 1 FROM json_each('[
  "prof_backtrace*", "je_prof_*", "do_rallocx", "fallback_impl<*", "newImpl<*"
]')
UNION ALL
-- LLVM, Folly, Qt and Firefox.
SELECT 'function', value, 1 FROM json_each('[
  "llvm::safe_*alloc(*", "llvm::allocate_buffer(*", "llvm::MallocAllocator::Allocate(*",
  "folly::checked*alloc(*", "QArrayData::allocate*", "QArrayData::reallocate*", "moz_x*alloc"
]');
