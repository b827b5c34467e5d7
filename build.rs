//! Builds what the command carries inside it: the library in `recorder/`, and a program for the demo
//! to record.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The recorder has assembly for this processor, and relies on this C library.
const SUPPORTED_TARGET: &str = "x86_64-unknown-linux-gnu";
const DEMO_SOURCE: &str = "src/cli/demo/lending.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=recorder");
    println!("cargo::rerun-if-changed={DEMO_SOURCE}");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has not set OUT_DIR")?);
    let library = out.join("recorder.so");
    let demo = out.join("lending");
    if env::var_os("CARGO_FEATURE_CLI").is_none() || env::var("TARGET")? != SUPPORTED_TARGET {
        // `record` takes an empty library to mean that there is no recorder.
        fs::write(library, [])?;
        return Ok(fs::write(demo, [])?);
    }
    fs::copy(build(&out.join("recorder"))?, library)?;
    build_demo(&demo)
}

fn build_demo(program: &Path) -> Result<(), Box<dyn Error>> {
    let mut compiler = cc::Build::new().debug(false).try_get_compiler()?.to_command();
    // These come after the user's flags. Optimizing would remove the calls that the demo is about.
    compiler.args(["-O0", "-U_FORTIFY_SOURCE", "-g1", "-Wl,--build-id"]);
    compiler.arg(format!("-ffile-prefix-map={}=.", env::current_dir()?.display()));
    compiler.env_remove("PWD").arg(DEMO_SOURCE).arg("-o").arg(program);
    if !compiler.status()?.success() {
        return Err(format!("cannot build {DEMO_SOURCE}").into());
    }
    Ok(())
}

fn build(package: &Path) -> Result<PathBuf, Box<dyn Error>> {
    fs::create_dir_all(package.join("src"))?;
    fs::copy("recorder/manifest.toml", package.join("Cargo.toml"))?;
    for entry in fs::read_dir("recorder/src")? {
        let entry = entry?;
        fs::write(package.join("src").join(entry.file_name()), fs::read(entry.path())?)?;
    }

    let mut cargo = Command::new(env::var_os("CARGO").ok_or("cargo has not set CARGO")?);
    cargo.args(["build", "--release", "--offline", "--target", SUPPORTED_TARGET]);
    cargo.arg("--manifest-path").arg(package.join("Cargo.toml"));
    // The outer build holds a lock on its own folders.
    let target = package.join("target");
    cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target);
    // Settings for the command, such as a sanitizer, are not for code that runs inside `malloc`.
    // C++ exceptions pass through the recorder, so it needs unwind tables.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "--cfg=preloaded\x1f-Cforce-unwind-tables=yes");
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    if !cargo.status()?.success() {
        return Err("cannot build the recorder".into());
    }
    Ok(target.join(SUPPORTED_TARGET).join("release/librecorder.so"))
}
