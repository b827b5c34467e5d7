//! What a run's binaries reveal about its modules, functions and lines.

use super::ids::{BuildId, Guid};

/// The compiler keeps only the low 16 bits of a line offset.
pub const LINE_OFFSET_MASK: u32 = 0xFFFF;

/// An executable or shared library that was loaded in the profiled process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunModule {
    pub build_id: BuildId,
    pub name: Option<String>,
    /// Whether the user compiles this module. Only the frames of such modules are exported.
    pub is_own: bool,
}

/// What a run reveals about a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionInfo {
    pub linkage_name: Option<String>,
    /// Whether it was found in the program's own code. False if that is unknown, as in an indexed
    /// or YAML profile.
    pub is_own: bool,
    /// The name of the module it was found in, unless that is the program's own.
    pub library: Option<String>,
    /// Set for a stand-in, which is the made-up function of an address without debug info.
    pub unresolved: Option<UnresolvedAddress>,
}

impl FunctionInfo {
    pub fn named(symbol: String) -> Self {
        Self { linkage_name: Some(symbol), ..Self::default() }
    }

    /// Combines what two runs know. Where they differ, `self` wins.
    pub fn or(self, later: &Self) -> Self {
        let is_own = self.is_own || later.is_own;
        let library = if is_own { None } else { self.library.or_else(|| later.library.clone()) };
        Self {
            linkage_name: self.linkage_name.or_else(|| later.linkage_name.clone()),
            library,
            is_own,
            unresolved: self.unresolved,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnresolvedAddress {
    pub build_id: Option<BuildId>,
    pub address: u64,
    pub reason: String,
}

impl UnresolvedAddress {
    /// The GUID of the stand-in function, the same in every run of this build.
    pub fn guid(&self) -> Guid {
        let module = self.build_id.as_ref().map(BuildId::to_string);
        Guid::of_name(format!("{}+{:#x}", module.unwrap_or_default(), self.address).as_bytes())
    }
}

/// Where a frame is in the source of one build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    /// The MD5 of the file as it was compiled. clang records it from DWARF 5 on.
    pub file_md5: Option<[u8; 16]>,
}

/// A source file's path with `.` and `..` resolved, without looking at the disk.
pub fn normalized_path(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into_owned()
}

/// A source file as one build saw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// As the debug info has it.
    pub recorded: String,
    pub build_id: String,
    pub md5: Option<String>,
}

impl SourceFile {
    pub fn path(&self) -> String {
        normalized_path(&self.recorded)
    }
}
