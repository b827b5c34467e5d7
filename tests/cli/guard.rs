//! No input or output can be the warehouse.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{PROGRAM, Sandbox, heap_yaml, project_file};

#[test]
fn no_argument_reaches_the_warehouse_under_any_name() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    sandbox.sh("ln memprof.db hard; ln -s memprof.db soft; ln -s memprof.db-wal dangling");
    let before = sandbox.run("export --yaml").ok().stdout;
    for name in ["memprof.db", "hard", "soft", "./memprof.db-wal", "memprof.db-shm", "dangling"] {
        for line in [
            "ingest NAME",
            "sql --file NAME",
            "query --file NAME",
            "export --indexed -o NAME",
            "export --indexed --with-instr NAME",
            "export --indexed --undrift-to NAME",
            "export --parquet -o NAME",
            "report -o NAME",
            "merge monday --binary library -o NAME",
            "merge --input-files NAME -o out",
        ] {
            sandbox.run(&line.replace("NAME", name)).fails(&["the warehouse itself"]);
        }
    }
    sandbox.run("ingest tuesday --binary hard").fails(&["the warehouse itself"]);
    assert_eq!(sandbox.run("export --yaml").ok().stdout, before);
}

/// The files on which a process holds a POSIX lock, by inode.
fn locked_files(process: u32) -> Vec<u64> {
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    let fields = locks.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let own = fields.filter(|fields| fields[4] == process.to_string());
    own.map(|fields| fields[5].rsplit(':').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn searching_the_folder_of_the_warehouse_keeps_its_locks() {
    use std::os::unix::fs::MetadataExt;
    for search in ["monday --binary library --debug-dir .", ". --binary ."] {
        let sandbox = Sandbox::with_library();
        sandbox.write("typed", heap_yaml(&[("main", "TotalSize: 1")]));
        sandbox.sh("$MEMPROF ingest typed; ln memprof.db zz-link");
        // Standard input comes last, and keeps the ingest waiting.
        let mut ingest = sandbox.command(PROGRAM);
        ingest.arg("ingest").args(search.split(' ')).arg("-");
        let mut ingest = ingest.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let last =
            if search.starts_with('.') { "zz-link, which is not a profile" } else { "monday" };
        let mut messages = BufReader::new(ingest.stderr.as_mut().unwrap()).lines();
        assert!(messages.any(|line| line.unwrap().contains(last)));

        let locked = locked_files(ingest.id());
        for name in ["memprof.db", "memprof.db-shm"] {
            assert!(locked.contains(&sandbox.path(name).metadata().unwrap().ino()), "{name}");
        }
        ingest.kill().unwrap();
        ingest.wait().unwrap();
    }
}

#[test]
fn only_the_guard_opens_files() {
    let mut sources = 0;
    for file in walkdir::WalkDir::new(project_file("src")).into_iter().map(Result::unwrap) {
        if file.path().extension().is_none_or(|end| end != "rs") || file.file_name() == "guard.rs" {
            continue;
        }
        // It opens only a pipe and files that it has just made, which cannot be a warehouse.
        if file.path().starts_with(project_file("src/record/heaptrack")) {
            continue;
        }
        sources += 1;
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        for call in [
            "File::open",
            "File::create",
            "File::options",
            "OpenOptions",
            "fs::read(",
            "fs::read_to_string",
            "fs::copy",
        ] {
            assert!(
                !code.replace("ElfFile::open", "").contains(call),
                "{} calls {call}",
                file.path().display()
            );
        }
    }
    assert!(sources > 100);
}
