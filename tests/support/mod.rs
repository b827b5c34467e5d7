//! What the test suites share.

// Each suite uses a different part.
#![allow(dead_code)]

pub mod browser;
pub mod cookbook;
pub mod counted;
pub mod crowd;
pub mod heap;
pub mod history;
pub mod http;
pub mod indexed;
pub mod measured;
pub mod page;
pub mod person;
pub mod plans;
pub mod raw;
pub mod s3;
pub mod samples;
pub mod server;
pub mod shop;
pub mod tagged;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_memprof-db");

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Exit status 2, with a next step and all these words on standard error.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(2), "{}", self.stderr);
        assert!(
            self.stderr.contains("hint: ") || self.stderr.contains("--help"),
            "{}",
            self.stderr
        );
        self.says(words)
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "`{word}` is not in:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn without_warning(self) -> Self {
        assert!(!self.stderr.contains("warning"), "{}", self.stderr);
        self
    }
}

/// An empty folder to run commands in. Command lines are split at spaces.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the demo's binary as `library`, and its profiles as `monday` and `tuesday`.
    pub fn with_library() -> Self {
        let sandbox = Self::new();
        for (from, to) in [
            ("library.debug", "library"),
            ("monday.memprofraw", "monday"),
            ("tuesday.memprofraw", "tuesday"),
        ] {
            sandbox.write(to, std::fs::read(project_file("src/cli/demo").join(from)).unwrap());
        }
        sandbox
    }

    /// Unpacks an archive of `tests/released/`. `arguments` are for `tar`, such as the members to take.
    pub fn unpack_release(&self, release: usize, arguments: &str) {
        let archive =
            std::fs::File::open(project_file(&format!("tests/released/{release}.tar.zst")));
        self.write("archive.tar", zstd::decode_all(archive.unwrap()).unwrap());
        self.sh(&format!("tar xf archive.tar {arguments}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("MEMPROF_DB").env_remove("DEBUGINFOD_URLS");
        command.env("XDG_CACHE_HOME", self.path(".cache")).env_remove("MEMPROF_CACHE");
        command
    }

    /// Our program, open to Ctrl-C. Tests that run as a background job would pass on ignoring it.
    pub fn interruptible(&self) -> Command {
        let mut command = self.command("env");
        command.args(["--default-signal=INT", PROGRAM]);
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_args(&line.split_whitespace().collect::<Vec<_>>(), b"")
    }

    pub fn run_args(&self, args: &[&str], stdin: &[u8]) -> Ran {
        finish(self.command(PROGRAM).args(args), stdin)
    }

    /// As a user whom permissions bind, which root is not.
    pub fn unprivileged(&self) -> Command {
        use std::os::unix::{fs::MetadataExt, process::CommandExt};
        if !self.path("ours").exists() {
            self.sh("cp $MEMPROF ours; chmod -R a+rX .");
        }
        let mut command = self.command("./ours");
        if self.path("ours").metadata().unwrap().uid() == 0 {
            command.uid(65_534);
        }
        command
    }

    pub fn run_unprivileged(&self, args: &[&str]) -> Ran {
        finish(self.unprivileged().args(args), b"")
    }

    /// Waits until a process has computed for half a second, which is far past its start-up.
    pub fn wait_until_busy(&self, process: u32) {
        self.sh(&format!(
            "until (($(cut -d' ' -f14 /proc/{process}/stat) > 50)); do sleep 0.05; done"
        ));
    }

    /// Runs a shell command that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        finish(
            self.command("bash").args(["-euo", "pipefail", "-c", script]).env("MEMPROF", PROGRAM),
            b"",
        )
        .ok()
    }

    /// The result as an array of rows, each an array.
    #[track_caller]
    pub fn sql(&self, query: &str) -> Value {
        rows(&self.run_args(&["sql", "--format", "json", query], b"").ok().stdout)
    }

    /// What a command prints, as an array of rows.
    #[track_caller]
    pub fn rows(&self, line: &str) -> Value {
        rows(&self.run(&format!("{line} --format json")).ok().stdout)
    }

    #[track_caller]
    pub fn value(&self, query: &str) -> Value {
        self.sql(query)[0][0].clone()
    }

    /// The bytes that a function owns in the last run.
    #[track_caller]
    pub fn owned_bytes(&self, function: &str) -> Value {
        self.value(&format!("SELECT sum(total_size) FROM alloc_sites WHERE owner = '{function}' AND run_id = (SELECT max(run_id) FROM runs)"))
    }
}

/// Turns `--format json` into an array of rows, each an array.
pub fn rows(json: &str) -> Value {
    let objects: Vec<indexmap::IndexMap<String, Value>> = serde_json::from_str(json).unwrap();
    objects.into_iter().map(|object| object.into_values().collect::<Value>()).collect()
}

pub fn finish(command: &mut Command, stdin: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The command may exit without reading its input.
        scope.spawn(move || pipe.write_all(stdin).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A heap profile in YAML. Each site is a path such as `main>load:3`, and its statistics.
pub fn heap_yaml(sites: &[(&str, &str)]) -> String {
    let mut yaml = "HeapProfileRecords:\n".to_owned();
    for (path, statistics) in sites {
        let frames: Vec<(Value, &str)> = path
            .rsplit('>')
            .map(|frame| frame.split_once(':').unwrap_or((frame, "1")))
            .map(|(name, line)| (name.into(), line))
            .collect();
        let stack: Vec<String> = frames
            .iter()
            .map(|(name, line)| {
                format!(
                    "{{ Function: {name}, LineOffset: {line}, Column: 1, IsInlineFrame: false }}"
                )
            })
            .collect();
        yaml += &format!(
            "- {{ GUID: {}, AllocSites: [ {{ Callstack: [ {} ], MemInfoBlock: {{ {statistics} }} }} ] }}\n",
            frames[0].0,
            stack.join(", ")
        );
    }
    yaml
}
