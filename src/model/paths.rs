//! The paths of source files.

/// A source file's path with `.` and `..` resolved, without looking at the disk.
pub fn normalized(path: &str) -> String {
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
        normalized(&self.recorded)
    }
}
