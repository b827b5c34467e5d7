//! A recorded command gets signals as if it ran by itself.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};

use serde_json::json;

use super::{files_left, sandbox_with_app};
use crate::support::{PROGRAM, Sandbox};

fn recorder(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command("env");
    command.args(["--default-signal", PROGRAM, "record", "--with=memprof", "./app"]);
    command.env("TMPDIR", sandbox.path("tmp")).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

fn wait_for_line(recorder: &mut Child) {
    let mut line = String::new();
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
}

#[test]
fn a_signal_is_passed_on_and_what_was_left_is_stored() {
    let sandbox = sandbox_with_app("ulimit -c 0; echo ready; exec sleep 60");
    let signals = [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGUSR1];
    for signal in signals {
        let mut recorder = recorder(&sandbox).spawn().unwrap();
        wait_for_line(&mut recorder);
        // Until it has become `sleep`, bash ignores SIGQUIT.
        let id = recorder.id();
        sandbox.sh(&format!(
            "until grep -qs '(sleep) . {id} ' /proc/[0-9]*/stat; do sleep 0.01; done
             kill -{signal} {id}"
        ));
        assert_eq!(recorder.wait().unwrap().signal(), Some(signal));
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), json!(signals.len()));
    assert_eq!(files_left(&sandbox), 0);
}

#[test]
fn a_command_may_handle_a_signal() {
    let sandbox = sandbox_with_app("trap 'exit 5' TERM; echo ready; while :; do sleep 0.02; done");
    let mut recorder = recorder(&sandbox).spawn().unwrap();
    wait_for_line(&mut recorder);
    sandbox.sh(&format!("kill {}", recorder.id()));
    assert_eq!(recorder.wait().unwrap().code(), Some(5));
}

#[test]
fn the_command_does_not_outlive_a_killed_recorder() {
    let sandbox =
        sandbox_with_app("echo ready; for _ in {1..200}; do sleep 0.05; done; echo alive");
    let mut recorder = recorder(&sandbox).spawn().unwrap();
    wait_for_line(&mut recorder);
    recorder.kill().unwrap();
    assert_eq!(recorder.wait_with_output().unwrap().stdout, b"");
}

#[test]
fn ignored_and_blocked_signals_are_inherited() {
    let sandbox = sandbox_with_app("");
    // The last eight digits are the standard signals. The C library keeps two others for itself.
    let show = r"sed -En 's/^(SigBlk|SigIgn).*(.{8})$/\1 \2/p' /proc/self/status";
    for settings in
        ["--default-signal", "--ignore-signal=PIPE,XFSZ,INT,HUP,BUS,CHLD --block-signal=TERM,USR2"]
    {
        let alone = sandbox.sh(&format!("env {settings} {show}")).stdout;
        let recorded = format!("env {settings} $MEMPROF record --with memprof {show} || true");
        assert_eq!(sandbox.sh(&recorded).says(&["left no profile"]).stdout, alone);
    }
}

#[test]
fn ctrl_c_on_a_terminal_arrives_once() {
    let sandbox = sandbox_with_app(
        "trap 'echo interrupted' INT; trap 'exit 0' USR1; echo ready; while :; do sleep 0.02; done",
    );
    let mut master = 0;
    let mut slave = 0;
    // SAFETY: the call fills in two new descriptors, which nothing else owns.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), null()), 0);
        (File::from_raw_fd(master), File::from_raw_fd(slave))
    };
    let mut command = recorder(&sandbox);
    // SAFETY: both calls are allowed between `fork` and `exec`.
    unsafe {
        command.stdin(terminal).pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
    }
    let mut recorder = command.spawn().unwrap();
    wait_for_line(&mut recorder);
    // Two signals that come together count as one, so the recorder gets its own later.
    let id = recorder.id();
    sandbox.sh(&format!("kill -STOP {id}"));
    keyboard.write_all(b"\x03").unwrap();
    let mut first = [0; "interrupted\n".len()];
    recorder.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    sandbox.sh(&format!("kill -CONT {id}; sleep 0.2; kill -USR1 {id}"));
    let output = recorder.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(0), Vec::new()));
}
