// Drives libLLVM 23's own readers, writers and passes, in place of llvm-profdata and opt.
//
//   llvm23_tool sample IN OUT text|binary|extbinary|compressed [LLVM OPTION]...
//   llvm23_tool heap IN.yaml OUT SECTION_VERSION
//   llvm23_tool counters IN.profraw OUT ir|front-end
//   llvm23_tool hints IN.ll OUT.ll PROFILE [LLVM OPTION]...
//
// The library comes without headers, so what is needed of it is declared here. The sizes and
// offsets are those of release 23.1 on x86-64, which its patch releases keep.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <system_error>

extern "C" {
void LLVMParseCommandLineOptions(int count, const char *const *options, const char *overview);
void *LLVMContextCreate();
int LLVMCreateMemoryBufferWithContentsOfFile(const char *path, void **buffer, char **message);
int LLVMParseIRInContext(void *context, void *buffer, void **module, char **message);
void *LLVMCreatePassBuilderOptions();
void *LLVMRunPasses(void *module, const char *passes, void *machine, void *options);
int LLVMPrintModuleToFile(void *module, const char *path, char **message);
}

static void require(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "LLVM could not %s\n", what);
    exit(1);
  }
}

namespace llvm {

struct StringRef {
  const char *data;
  size_t size;
  StringRef(const char *text) : data(text), size(strlen(text)) {}
};

// The destructors make these types travel through memory, as LLVM's own do.
struct Error {
  void *payload;
  ~Error() {}
};

// Stands for ErrorOr and Expected of a unique_ptr, whose error flags are at `FlagAt`.
template <class T, int FlagAt> struct Fallible {
  T *value;
  char rest[24];
  ~Fallible() {}
  T *get(const char *what) {
    require((rest[FlagAt - 8] & 1) == 0, what);
    return value;
  }
};

template <class T> struct Owner {
  T *value;
  ~Owner() {}
};

template <class Signature> struct function_ref {
  void (*call)(void *, Error) = [](void *, Error) { require(false, "add a record"); };
  void *state = nullptr;
};

template <class T> struct Opaque {
  alignas(16) char bytes[1024] = {};
};

struct LLVMContext;
struct InstrProfCorrelator {
  enum ProfCorrelatorKind { NONE };
};
struct MemoryBuffer;
namespace object {
struct BuildIDFetcher;
}
namespace vfs {
struct FileSystem;
Owner<FileSystem> getRealFileSystem();
} // namespace vfs

struct Twine {
  const char *text;
  char unused[24] = {};
  char left_kind = 3;  // a C string
  char right_kind = 1; // empty
};

struct raw_fd_ostream : Opaque<raw_fd_ostream> {
  raw_fd_ostream(StringRef path, std::error_code &error);
  ~raw_fd_ostream();
};

namespace sampleprof {
struct SampleProfileMap;
enum class FSDiscriminatorPass : unsigned { Base };
enum SampleProfileFormat { Text = 1, Extensible = 4, Raw = 0xff };

struct SampleProfileReader {
  virtual ~SampleProfileReader();
  virtual std::error_code readHeader();
  virtual std::error_code readImpl();
  static Fallible<SampleProfileReader, 16> create(StringRef, LLVMContext &, vfs::FileSystem &,
                                                  FSDiscriminatorPass, StringRef);
  // Its first member.
  SampleProfileMap &profiles() { return *reinterpret_cast<SampleProfileMap *>(this + 1); }
};

struct SampleProfileWriter {
  virtual ~SampleProfileWriter();
  virtual std::error_code writeSample();
  virtual std::error_code write(const SampleProfileMap &);
  static Fallible<SampleProfileWriter, 16> create(StringRef, SampleProfileFormat);
};

struct SampleProfileWriterExtBinaryBase : SampleProfileWriter {
  void setToCompressAllSections();
};
} // namespace sampleprof

namespace memprof {
enum IndexedVersion : unsigned long {};
struct IndexedMemProfData {
  char bytes[120];
  ~IndexedMemProfData() {}
};
struct YAMLMemProfReader {
  void *vtable;
  IndexedMemProfData data;
  static Fallible<YAMLMemProfReader, 8> create(const Twine &);
};
} // namespace memprof

struct NamedInstrProfRecord : Opaque<NamedInstrProfRecord> {};

struct InstrProfReader {
  virtual ~InstrProfReader();
  virtual Error readHeader();
  virtual Error readNextRecord(NamedInstrProfRecord &);
  static Fallible<InstrProfReader, 8> create(const Twine &, vfs::FileSystem &,
                                             const InstrProfCorrelator *,
                                             const object::BuildIDFetcher *,
                                             InstrProfCorrelator::ProfCorrelatorKind,
                                             std::function<void(Error)>);
};

struct InstrProfWriter {
  alignas(16) char before[0x1498];
  enum { FrontEnd = 0x1, Counters = 0x2, Heap = 0x40 } kind;
  char after[4096];
  InstrProfWriter(bool sparse, unsigned long traces, unsigned long trace_length,
                  bool previous_version, memprof::IndexedVersion, bool full_schema,
                  bool random_hotness, unsigned seed);
  bool addMemProfData(memprof::IndexedMemProfData, function_ref<void(Error)>);
  void addRecord(NamedInstrProfRecord &&, unsigned long weight, function_ref<void(Error)>);
  Error write(raw_fd_ostream &);
};

} // namespace llvm

using namespace llvm;

static void convert_samples(const char *in, const char *out, const std::string &form) {
  using namespace sampleprof;
  auto &context = *static_cast<LLVMContext *>(LLVMContextCreate());
  auto *reader = SampleProfileReader::create(in, context, *vfs::getRealFileSystem().value,
                                             FSDiscriminatorPass::Base, "")
                     .get("open the samples");
  require(!reader->readImpl(), "read the samples");
  auto format = form == "text" ? Text : form == "binary" ? Raw : Extensible;
  auto *writer = SampleProfileWriter::create(out, format).get("create the output");
  if (form == "compressed")
    static_cast<SampleProfileWriterExtBinaryBase *>(writer)->setToCompressAllSections();
  require(!writer->write(reader->profiles()), "write the samples");
  delete writer;
}

static void write_indexed(InstrProfWriter &writer, const char *out) {
  std::error_code error;
  raw_fd_ostream stream(out, error);
  require(!error && !writer.write(stream).payload, "write the indexed profile");
}

static void index_heap(const char *in, const char *out, int version) {
  InstrProfWriter writer(false, 0, 0, false, memprof::IndexedVersion(version), true, false, 0);
  writer.kind = InstrProfWriter::Heap;
  auto *reader = memprof::YAMLMemProfReader::create({in}).get("read the YAML");
  require(writer.addMemProfData(reader->data, {}), "add the heap profile");
  write_indexed(writer, out);
}

static void index_counters(const char *in, const char *out, bool is_ir) {
  InstrProfWriter writer(false, 0, 0, false, memprof::IndexedVersion(3), false, false, 0);
  writer.kind = is_ir ? InstrProfWriter::Counters : InstrProfWriter::FrontEnd;
  auto *reader = InstrProfReader::create({in}, *vfs::getRealFileSystem().value, nullptr, nullptr,
                                         InstrProfCorrelator::NONE, nullptr)
                     .get("read the counters");
  for (NamedInstrProfRecord record; !reader->readNextRecord(record).payload; record = {})
    writer.addRecord(std::move(record), 1, {});
  write_indexed(writer, out);
}

static void apply_hints(const char *in, const char *out, const std::string &profile) {
  void *buffer;
  void *module;
  char *message;
  require(!LLVMCreateMemoryBufferWithContentsOfFile(in, &buffer, &message), "read the IR");
  require(!LLVMParseIRInContext(LLVMContextCreate(), buffer, &module, &message), "parse the IR");
  std::string pass = "memprof-use<profile-filename=" + profile + ">";
  require(!LLVMRunPasses(module, pass.c_str(), nullptr, LLVMCreatePassBuilderOptions()),
          "run the pass");
  require(!LLVMPrintModuleToFile(module, out, &message), "write the IR");
}

int main(int count, char **args) {
  require(count >= 5, "be run with fewer than four arguments");
  LLVMParseCommandLineOptions(count - 4, args + 4, "");
  std::string job = args[1];
  if (job == "sample")
    convert_samples(args[2], args[3], args[4]);
  else if (job == "heap")
    index_heap(args[2], args[3], atoi(args[4]));
  else if (job == "counters")
    index_counters(args[2], args[3], strcmp(args[4], "ir") == 0);
  else
    apply_hints(args[2], args[3], args[4]);
}
