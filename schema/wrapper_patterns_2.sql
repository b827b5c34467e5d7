-- The built-in patterns that version 2 of the rules adds to those of 001_heap.sql.
--
-- This is no migration, because owners must be derived again in the same step. Until a large or
-- read-only warehouse has had that done, it keeps the patterns that its owners follow from.
INSERT OR IGNORE INTO wrapper_pattern (scope, pattern, is_builtin)
SELECT 'library', value, 1 FROM json_each('[
  "ld-2.*", "libc-2.*", "libm-2.*", "libdl-2.*", "libpthread-2.*", "librt[.-]*", "libnss_*",
  "libresolv[.-]*", "ld-musl-*", "libc.musl-*", "libstd-*.so",
  "libglib-2.0.so*", "libgobject-2.0.so*",
  "libjemalloc*", "libtcmalloc*", "libmimalloc*", "libtbbmalloc*", "libheaptrack_*", "vgpreload_*"
]')
UNION ALL
SELECT 'function', value, 1 FROM json_each('["tcmalloc::*", "__gnu_internal::*"]')
UNION ALL
-- What CPU samples fall into besides. `[[]` matches an opening bracket.
SELECT 'library', value, 1 FROM json_each('["[[]kernel.kallsyms]", "[[]vdso]"]')
UNION ALL
SELECT 'function', value, 1 FROM json_each('["[[]plt]", "[[]unknown]"]')
UNION ALL
SELECT 'rust', value, 1 FROM json_each('[
  "<* as core::alloc::*", "dhat::*", "<dhat::*", "<fn(*", "<unsafe fn(*"
]')
UNION ALL
-- glibc, for when it is linked statically or its file is not known.
SELECT 'c', value, 1 FROM json_each('[
  "__libc_*", "__GI_*", "_IO_*", "_dl_*", "_dlerror_run", "_nl_*", "__nss_*", "__gconv*",
  "__tz*", "__alloc_dir", "__*printf*", "__fopen_internal", "__new_exitfn", "__pthread_*",
  "allocate_dtv", "allocate_stack", "opendir_tail",
  "valloc", "pvalloc", "__strdup", "__strndup", "wcsdup", "asprintf", "vasprintf",
  "printf", "fprintf", "vfprintf", "puts", "fputs", "fgets", "fread", "fwrite",
  "getline", "getdelim", "fopen", "fopen64", "fdopen", "open_memstream", "opendir", "scandir",
  "realpath", "qsort", "qsort_r", "setenv", "setlocale", "newlocale", "tzset", "tzset_internal",
  "localtime", "localtime_r", "dlopen", "pthread_create"
]')
UNION ALL
-- GLib.
SELECT 'c', value, 1 FROM json_each('[
  "g_malloc*", "g_realloc*", "g_try_*alloc*", "g_aligned_alloc*", "g_slice_*", "g_memdup*",
  "g_str*", "g_vasprintf", "g_array_*", "g_ptr_array_*", "g_byte_array_*", "g_bytes_*",
  "g_hash_table_*", "g_list_*", "g_slist_*", "g_queue_*", "g_tree_*", "g_sequence_*",
  "g_object_new*", "g_type_create_instance"
]')
UNION ALL
-- Allocators that are linked statically, and CPython's.
SELECT 'c', value, 1 FROM json_each('[
  "je_*alloc*", "_rjem_*", "[mrs]allocx", "tc_*alloc*", "tc_new*", "mi_*alloc*", "mi_new*",
  "PyMem_*", "_PyMem_*", "PyObject_*alloc", "_PyObject_*alloc", "pymalloc_*", "_PyObject_New*",
  "_PyObject_GC_*", "gc_alloc", "PyType_GenericAlloc", "_PyType_AllocNoTrack"
]')
UNION ALL
-- The top folders of Go's standard library. A module may have a name without a dot too, so these
-- are listed.
SELECT 'go', value || '[./]*', 1 FROM json_each('[
  "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database",
  "debug", "embed", "encoding", "errors", "expvar", "flag", "fmt", "go", "hash", "html", "image",
  "index", "internal", "io", "iter", "log", "maps", "math", "mime", "net", "os", "path", "plugin",
  "reflect", "regexp", "runtime", "slices", "sort", "strconv", "strings", "sync", "syscall",
  "testing", "text", "time", "unicode", "unique", "vendor", "weak"
]');
