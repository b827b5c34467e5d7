//! Debug files from elfutils' own server, on loopback.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{PROGRAM, Ran, Sandbox, finish};
use crate::toolchain::*;

/// `app` is stripped, and its debug file is in `served/`.
fn stripped() -> Sandbox {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.sh("mkdir served && objcopy --only-keep-debug app served/app.debug && strip app");
    sandbox
}

fn ingest(sandbox: &Sandbox, port: u16) -> Ran {
    let mut command = sandbox.command(PROGRAM);
    command.args(["ingest", "app.raw", "--again", "--binary", "app"]);
    command.env("DEBUGINFOD_URLS", format!("http://127.0.0.1:{port}")).env("no_proxy", "127.0.0.1");
    finish(command.env("DEBUGINFOD_CACHE_PATH", "cache").env("DEBUGINFOD_TIMEOUT", "2"), b"")
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_real_server_fills_the_cache() {
    let sandbox = stripped();
    let port = free_port();
    sandbox.write("cache/cache_miss_s", "0");
    sandbox.run("ingest app.raw --binary app").fails(&["no debug info"]);
    let mut command = sandbox.command("debuginfod");
    command
        .args(["-F", "-d", "index", "-p", &port.to_string(), "served"])
        .stderr(Stdio::null())
        .stdout(Stdio::null());
    let server = Server(command.spawn().unwrap());
    // It takes a moment to start and to scan its folder.
    let is_served = |_| {
        std::thread::sleep(Duration::from_millis(200));
        ingest(&sandbox, port).status == Some(0)
    };
    assert!((0..150).any(is_served));
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
    assert!(sandbox.path(&format!("cache/{}/debuginfo", build_id(&sandbox, "app"))).exists());
    drop(server);
    ingest(&sandbox, port).ok();
}

/// Each client must honor the misses that the other has noted.
#[test]
#[ignore = "needs LLVM"]
fn misses_are_shared_with_elfutils() {
    let sandbox = stripped();
    let id = build_id(&sandbox, "app");
    sandbox.sh(&format!(
        "mkdir -p empty full/buildid/{id} && cp served/app.debug full/buildid/{id}/debuginfo"
    ));
    let theirs = "debuginfod-find debuginfo app";
    let ours = "$MEMPROF ingest app.raw --again --binary app";
    for (first, second) in [(theirs, ours), (ours, theirs)] {
        sandbox.sh(&format!(
            "export DEBUGINFOD_CACHE_PATH=$PWD/cache
             if DEBUGINFOD_URLS=file://$PWD/empty {first}; then exit 1; fi
             export DEBUGINFOD_URLS=file://$PWD/full
             if {second}; then exit 1; fi
             rm -r cache && {second} && rm -r cache"
        ));
    }
}
