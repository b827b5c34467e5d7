//! Our exports against files that LLVM's tools wrote from the same profiles.
//!
//! `llvm_written/remake` makes those files. Indexed files cannot be compared byte by byte, since
//! their records may come in any order. So a reader that shares no code with the product reads both,
//! and is itself held against what `llvm-profdata show` printed.

use crate::support::heap::{Heap, Section, Writer};
use crate::support::raw::word;
use crate::support::{Sandbox, project_file};

/// Each indexed file of LLVM's, and the flags with which we write the same.
const INDEXED: [(&str, &str); 6] = [
    ("v0.memprofdata", "--for-llvm 19 --memprof-version 0 --memprof-full-schema"),
    ("v1.memprofdata", "--for-llvm 19 --memprof-version 1 --memprof-full-schema"),
    ("v2.memprofdata", "--for-llvm 22 --memprof-version 2 --memprof-full-schema"),
    ("v3.memprofdata", "--for-llvm 22 --memprof-version 3 --memprof-full-schema"),
    ("v4.memprofdata", "--for-llvm 22 --memprof-version 4 --memprof-full-schema"),
    ("default.memprofdata", ""),
];

fn with_llvms_files() -> Sandbox {
    let sandbox = Sandbox::new();
    let tests = project_file("tests/cli");
    let tests = tests.display();
    sandbox.sh(&format!("cp '{tests}'/llvm_written/* '{tests}'/stored_trace/contexts.proftext ."));
    sandbox
}

fn shown_by_llvm(sandbox: &Sandbox) -> Heap {
    let heap = Heap::from_yaml(&sandbox.text("heap.yaml"), Writer::Llvm);
    assert!(heap.contexts.len() > 5 && heap.call_sites.len() > 5);
    heap
}

#[test]
fn the_tests_reader_agrees_with_llvms() {
    let sandbox = with_llvms_files();
    for version in 0..=4 {
        let file = sandbox.read(&format!("v{version}.memprofdata"));
        assert_eq!(Section::read(&file).version, version);
        assert_eq!(Heap::from_indexed(&file, Writer::Llvm), shown_by_llvm(&sandbox), "{version}");
    }
}

#[test]
fn each_indexed_version_holds_what_llvms_holds() {
    let sandbox = with_llvms_files();
    sandbox.run("ingest app.memprofraw --binary app.debug").ok();
    for (name, flags) in INDEXED {
        sandbox.run(&format!("export --indexed {flags} -o ours")).ok();
        let (ours, llvms) = (sandbox.read("ours"), sandbox.read(name));
        // The magic number, and the flags above the container's version.
        let marks = |file| (word(file, 0), word(file, 8) >> 32);
        assert_eq!(marks(&ours), marks(&llvms), "{name}");
        let header = |file| {
            let Section { version, summary, mut schema, .. } = Section::read(file);
            if version == 0 {
                // Ours is also for LLVM 16 to 18, which do not know these. LLVM 19 wrote the other.
                schema.retain(|(field, _)| !field.starts_with("AccessHistogram"));
            }
            (version, summary, schema)
        };
        assert_eq!(header(&ours), header(&llvms), "{name}");
        assert_eq!(
            Heap::from_indexed(&ours, Writer::Us),
            Heap::from_indexed(&llvms, Writer::Llvm),
            "{name}"
        );
    }
}

#[test]
fn our_yaml_holds_what_llvms_holds_from_each_of_its_files() {
    let sandbox = with_llvms_files();
    let indexed = (0..=4).map(|version| format!("v{version}.memprofdata"));
    for input in indexed.chain(["heap.yaml".into(), "app.memprofraw --binary app.debug".into()]) {
        sandbox.run(&format!("ingest {input} --again")).ok();
        let ours = sandbox.run("export --yaml --runs latest").ok().stdout;
        assert_eq!(Heap::from_yaml(&ours, Writer::Us), shown_by_llvm(&sandbox), "{input}");
    }
}

/// The sample profile that we export after ingesting `input`.
fn exported(sandbox: &Sandbox, input: &str, flags: &str) -> Vec<u8> {
    sandbox.run(&format!("ingest {input} --again")).ok();
    sandbox.run(&format!("export --runs latest {flags} -o ours")).ok();
    sandbox.read("ours")
}

#[test]
fn sample_profiles_are_llvms_byte_for_byte() {
    let sandbox = with_llvms_files();
    for (input, flags, llvms) in [
        ("plain.proftext", "--binary", "plain.binary"),
        ("plain.proftext", "--extbinary", "plain.extbinary"),
        ("plain.proftext", "--extbinary --use-md5", "plain-md5.extbinary"),
        ("plain.proftext", "--text --convert-sample-profile-layout flat", "flat.proftext"),
        ("contexts.proftext", "--text --convert-sample-profile-layout nest", "nested.proftext"),
        ("plain.binary", "--text", "plain.proftext"),
        ("plain.extbinary", "--text", "plain.proftext"),
        ("contexts.extbinary", "--text", "contexts.proftext"),
    ] {
        assert!(exported(&sandbox, input, flags) == sandbox.read(llvms), "{input} to {llvms}");
    }
}

/// LLVM writes the functions' metadata, which is the last section, in the order of a hash table.
#[test]
fn a_binary_profile_with_metadata_differs_from_llvms_only_in_its_order() {
    const METADATA: u64 = 5;
    let sandbox = with_llvms_files();
    let mut ours = exported(&sandbox, "contexts.proftext", "--extbinary");
    let mut llvms = sandbox.read("contexts.extbinary");
    // The table of sections follows ten bytes of magic and version, and its own length. Each entry
    // is a type, flags, an offset and a size.
    let mut entries = (18..).step_by(32);
    let entry = entries.find(|&entry| word(&llvms, entry) == METADATA).unwrap();
    let metadata = word(&llvms, entry + 16) as usize;
    assert!(metadata < llvms.len());
    ours[metadata..].sort_unstable();
    llvms[metadata..].sort_unstable();
    assert!(ours == llvms);
}
