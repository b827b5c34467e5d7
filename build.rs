//! Builds the library in `recorder/`, which the command carries inside it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The recorder has assembly for this processor, and relies on this C library.
const SUPPORTED_TARGET: &str = "x86_64-unknown-linux-gnu";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=recorder");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has not set OUT_DIR")?);
    let library = out.join("recorder.so");
    if env::var_os("CARGO_FEATURE_CLI").is_none() || env::var("TARGET")? != SUPPORTED_TARGET {
        // `record` takes an empty library to mean that there is no recorder.
        return Ok(fs::write(library, [])?);
    }
    fs::copy(build(&out.join("recorder"))?, library)?;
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
