//! Debug files from a server on loopback: Debian's real one, and ones that misbehave.

use std::io::{BufRead, BufReader, Write};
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
    command.env("DEBUGINFOD_URLS", format!("http://127.0.0.1:{port}")).env("NO_PROXY", "127.0.0.1");
    finish(command.env("DEBUGINFOD_CACHE_PATH", "cache").env("DEBUGINFOD_TIMEOUT", "2"), b"")
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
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
    let (sandbox, (_, port)) = (stripped(), listen());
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

#[test]
#[ignore = "needs LLVM"]
fn a_bad_server_is_named_and_nothing_is_cached() {
    let sandbox = stripped();
    sandbox.sh(&format!("clang++-22 {DEBUG} -Wl,--build-id deep.cpp -o other"));
    let answer = |status: &str, body: &[u8]| {
        [format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
            .concat()
    };
    for (reply, cause) in [
        (answer("404 Not Found", b""), "answered 404"),
        (answer("200 OK", b"<html>Sign in</html>"), "not a whole ELF file"),
        (answer("200 OK", &sandbox.read("other")), "another build id"),
        (b"garbage\r\n\r\n".to_vec(), "failed"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 17179869185\r\n\r\n".to_vec(), "17179869184"),
        (Vec::new(), "timed out"),
    ] {
        let (listener, port) = listen();
        let serve = move || {
            let stream = listener.accept().unwrap().0;
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            (&stream).write_all(&reply).unwrap();
            stream
        };
        // The connection stays open for as long as the handle lives.
        let _server = std::thread::spawn(serve);
        ingest(&sandbox, port).fails(&["debuginfod at", cause]);
        assert_eq!(sandbox.path("cache").read_dir().unwrap().count(), 0);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 0);
}
