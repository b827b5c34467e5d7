//! The debuginfod client, against a server of the test's own.

use std::time::{Duration, SystemTime};

use crate::support::http::{Server, found, not_found, reply};
use crate::support::{PROGRAM, Ran, Sandbox, finish};

/// That of the demo's program.
const ID: &str = "a68046d9d967856e8eac55c48eb1d734ac97c96a";
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// The profile's libraries are asked for too, and not found.
fn replying(replies: &[Vec<u8>]) -> Server {
    Server::replying_about(ID, replies)
}

/// The sandbox has a profile whose program only a server can give, and this is that program.
fn setting() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::with_library();
    let program = sandbox.read("library");
    std::fs::remove_file(sandbox.path("library")).unwrap();
    (sandbox, program)
}

fn ingest(sandbox: &Sandbox, urls: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = sandbox.command(PROGRAM);
    for variable in PROXY_VARIABLES {
        command.env_remove(variable).env_remove(variable.to_uppercase());
    }
    command.env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_CACHE_PATH", "cache");
    finish(command.envs(variables.iter().copied()).args(["ingest", "monday", "--again"]), b"")
}

fn cached(sandbox: &Sandbox) -> Option<Vec<u8>> {
    std::fs::read(sandbox.path(&format!("cache/{ID}/debuginfo"))).ok()
}

#[track_caller]
fn assert_nowhere(sandbox: &Sandbox, ran: &Ran, secrets: &[&str]) {
    let log = sandbox.sql("SELECT * FROM ingest_log").to_string();
    assert!(log.contains("debuginfod at"), "{log}");
    for secret in secrets {
        for text in [&ran.stdout, &ran.stderr, &log] {
            assert!(!text.contains(secret), "{secret} is in {text}");
        }
    }
}

#[test]
fn a_download_is_cached() {
    let (sandbox, program) = setting();
    let server = replying(&[found(&program)]);
    for _ in 0..2 {
        ingest(&sandbox, &format!("{}/buildid/", server.address), &[]).ok();
    }
    assert_eq!(sandbox.owned_bytes("load_cover()"), crate::ingest::COVERS);
    assert_eq!(cached(&sandbox), Some(program));
    let [request] = &server.requests()[..] else { panic!("not one request") };
    assert!(request.starts_with(&format!("GET /buildid/{ID}/debuginfo HTTP")), "{request}");
}

#[test]
fn secrets_are_sent_but_never_shown() {
    let (sandbox, _) = setting();
    sandbox.write("headers", "X-Key: sesame\r\n \nX-Other:1");
    let server = replying(&[reply("403 Forbidden", b"")]);
    let url = format!("http://alice:hunter%402@{}/debug/?token=swordfish", server.address);
    let ran = ingest(&sandbox, &url, &[("DEBUGINFOD_HEADERS_FILE", "headers")])
        .fails(&[&format!("debuginfod at {}/debug answered 403", server.url())]);
    assert_nowhere(&sandbox, &ran, &["alice", "hunter", "swordfish", "sesame"]);
    let request = &server.requests()[0];
    for part in [
        &format!("GET /debug/buildid/{ID}/debuginfo?token=swordfish "),
        // `alice:hunter@2` in Base64.
        "authorization: Basic YWxpY2U6aHVudGVyQDI=\n",
        "x-key: sesame\n",
        "x-other: 1\n",
    ] {
        assert!(request.contains(part), "{request}");
    }
}

#[test]
fn bad_settings_are_not_quoted() {
    let (sandbox, _) = setting();
    let server = replying(&[not_found()]);
    let address = &server.address;
    for url in [
        format!("http://alice:hunter/2@{address}"),
        format!("http://alice:hunter#2@{address}"),
        format!("ftp://alice:hunter@{address}"),
    ] {
        let ran = ingest(&sandbox, &url, &[]).fails(&["entry 1 of DEBUGINFOD_URLS is no"]);
        assert_nowhere(&sandbox, &ran, &["alice", "hunter"]);
    }
    let proxy = format!("gopher://bob:hunter@{address}");
    let ran = ingest(&sandbox, &server.url(), &[("http_proxy", &proxy)]).fails(&["http_proxy"]);
    assert_nowhere(&sandbox, &ran, &["hunter"]);
    sandbox.write("headers", "\nBearer hunter\n");
    let ran = ingest(&sandbox, &server.url(), &[("DEBUGINFOD_HEADERS_FILE", "headers")]);
    assert_nowhere(&sandbox, &ran.fails(&["line 2 is no header"]), &["hunter"]);
    ingest(&sandbox, &server.url(), &[("DEBUGINFOD_MAXSIZE", "1k")]).fails(&["MAXSIZE is `1k`"]);
    assert!(server.requests().is_empty());
}

#[test]
fn secrets_do_not_follow_a_redirection_to_another_server() {
    let (sandbox, program) = setting();
    sandbox.write("headers", "X-Key: sesame\n");
    let store = replying(&[found(&program)]);
    let moved = |place: &str| reply(&format!("302 Found\r\nLocation: {place}/{ID}"), b"");
    let server = replying(&[moved("/moved"), moved(&store.url())]);
    let url = format!("http://alice:hunter@{}", server.address);
    ingest(&sandbox, &url, &[("DEBUGINFOD_HEADERS_FILE", "headers")]).ok();
    for secret in ["sesame", "authorization"] {
        assert!(server.requests()[1].contains(secret));
        assert!(!store.requests()[0].contains(secret));
    }
}

#[test]
fn a_password_that_looks_like_a_port_and_a_path_is_not_shown() {
    let (sandbox, _) = setting();
    let server = replying(&[not_found()]);
    let ran = ingest(&sandbox, &format!("{}/hunter@elsewhere", server.url()), &[]);
    assert_nowhere(&sandbox, &ran.fails(&["entry 1 of DEBUGINFOD_URLS answered"]), &["hunter"]);
}

#[test]
fn a_redirect_may_be_relative_but_not_lead_to_a_file() {
    let (sandbox, program) = setting();
    let moved = |place: &str| reply(&format!("302 Found\r\nLocation: {place}"), b"");
    sandbox.write("program", &program);
    let server = replying(&[moved(&format!("file://{}", sandbox.path("program").display()))]);
    ingest(&sandbox, &server.url(), &[]).fails(&["redirected to no usable URL"]);

    let server = replying(&[moved(&format!("../../store/{ID}#part")), found(&program)]);
    ingest(&sandbox, &server.url(), &[]).ok();
    assert!(server.requests()[1].starts_with(&format!("GET /store/{ID} HTTP")));
}

#[test]
fn each_scheme_has_its_proxy() {
    let server_of = |program: &[u8]| replying(&[found(program)]);
    for (variable, exceptions, is_proxied) in [
        ("http_proxy", "other.example", true),
        ("ALL_PROXY", "", true),
        ("https_proxy", "", false),
        ("HTTP_PROXY", "", false),
        ("http_proxy", "other.example, 127.0.0.0/8", false),
    ] {
        let (sandbox, program) = setting();
        let server = server_of(&program);
        let proxy = server_of(&program);
        let proxy_url = format!("http://bob:hunter@{}", proxy.address);
        ingest(&sandbox, &server.url(), &[(variable, &proxy_url), ("no_proxy", exceptions)]).ok();
        assert_eq!(server.requests().is_empty(), is_proxied, "{variable} {exceptions}");
        if is_proxied {
            let request = &proxy.requests()[0];
            assert!(request.starts_with(&format!("GET {}/buildid/", server.url())), "{request}");
            assert!(request.contains(&format!("host: {}\n", server.address)), "{request}");
            assert!(request.contains("proxy-authorization: Basic Ym9iOmh1bnRlcg==\n"), "{request}");
        }
    }
}

#[test]
fn https_goes_through_a_tunnel() {
    let (sandbox, _) = setting();
    let server = replying(&[not_found()]);
    let proxy = replying(&[reply("407 Proxy Authentication Required", b"")]);
    let proxy_url = format!("bob:hunter@{}", proxy.address);
    let ran =
        ingest(&sandbox, &format!("https://{}", server.address), &[("HTTPS_PROXY", &proxy_url)]);
    assert_nowhere(&sandbox, &ran.fails(&["through its proxy", "407"]), &["hunter"]);
    assert!(proxy.requests()[0].starts_with(&format!("CONNECT {} ", server.address)));
}

#[test]
fn a_bad_answer_is_named_and_nothing_is_cached() {
    let (sandbox, program) = setting();
    let size = program.len();
    let half = &program[..size / 2];
    let stopped = format!("stopped after {} of {size} bytes", size / 2);
    let mut other = program.clone();
    let id = other.windows(4).position(|bytes| bytes == b"\xa6\x80\x46\xd9").unwrap();
    other[id] = 0;
    for (answer, variable, cause) in [
        (found(b"<html>Sign in</html>"), None, "not a whole ELF file"),
        (found(&other), None, "another build id"),
        (b"garbage\r\n\r\n".to_vec(), None, "failed"),
        (reply("503 Busy", b""), None, "answered 503"),
        (reply("200 OK", half), None, "not a whole ELF file"),
        (reply(&format!("200 OK\r\nContent-Length: {size}"), half), None, &stopped),
        (reply(&format!("200 OK\r\nX-DEBUGINFOD-SIZE: {size}"), half), None, &stopped),
        (reply("200 OK\r\nContent-Length: 17179869185", b""), None, "17179869184"),
        (found(&program), Some(("DEBUGINFOD_MAXSIZE", "999")), "more than 999 bytes"),
        (reply("200 OK", &program), Some(("DEBUGINFOD_MAXSIZE", "999")), "more than 999 bytes"),
        (Vec::new(), Some(("DEBUGINFOD_TIMEOUT", "0.25")), "timed out after 0.25 s"),
        (Vec::new(), Some(("DEBUGINFOD_MAXTIME", "0.5")), "took more than 0.5 s"),
    ] {
        let server = replying(&[answer]);
        ingest(&sandbox, &server.url(), variable.as_slice()).fails(&["debuginfod at", cause]);
        assert_eq!(sandbox.path("cache").read_dir().unwrap().count(), 0, "{cause}");
    }
}

#[test]
fn a_download_that_stops_is_tried_again_and_then_elsewhere() {
    let (sandbox, program) = setting();
    let whole = found(&program);
    let cut = whole[..whole.len() / 2].to_vec();
    let broken = replying(std::slice::from_ref(&cut));
    let shaky = replying(&[cut, whole]);
    let urls = format!("{} {}", broken.url(), shaky.url());
    let size = program.len().to_string();
    ingest(&sandbox, &urls, &[("DEBUGINFOD_RETRY_LIMIT", "3"), ("DEBUGINFOD_MAXSIZE", &size)]).ok();
    assert_eq!([broken.requests().len(), shaky.requests().len()], [4, 2]);
    assert_eq!(cached(&sandbox), Some(program));
}

#[test]
fn a_miss_is_remembered_for_a_while() {
    let (sandbox, program) = setting();
    let server = replying(&[not_found(), not_found(), found(&program)]);
    ingest(&sandbox, &server.url(), &[]).fails(&["answered 404"]);
    assert_eq!(cached(&sandbox), Some(Vec::new()));
    ingest(&sandbox, &server.url(), &[]).fails(&["to ask again"]);
    assert_eq!(server.requests().len(), 1);

    let note = std::fs::File::open(sandbox.path(&format!("cache/{ID}/debuginfo"))).unwrap();
    note.set_modified(SystemTime::now() - Duration::from_secs(601)).unwrap();
    ingest(&sandbox, &server.url(), &[]).fails(&["answered 404"]);
    ingest(&sandbox, &server.url(), &[]).fails(&["to ask again"]);

    sandbox.write("cache/cache_miss_s", "0\n");
    ingest(&sandbox, &server.url(), &[]).ok();
    assert_eq!(cached(&sandbox), Some(program));
}

#[test]
fn a_folder_serves_too() {
    let (sandbox, program) = setting();
    sandbox.write(&format!("my files/buildid/{ID}/debuginfo"), &program);
    let root = sandbox.path("").display().to_string();
    ingest(&sandbox, &format!("file://{root}nothing"), &[]).fails(&["cannot be read"]);
    ingest(&sandbox, &format!("file://{root} file://{root}my%20files/"), &[]).ok();
    assert_eq!(cached(&sandbox), Some(program));
}

#[test]
fn a_server_that_needs_signatures_is_not_asked() {
    let (sandbox, program) = setting();
    let signed = replying(&[found(&program)]);
    let plain = replying(&[found(&program)]);
    let urls = format!("ima:enforcing {}", signed.url());
    ingest(&sandbox, &urls, &[]).fails(&["ima:enforcing"]);
    ingest(&sandbox, &format!("{urls} ima:ignore {}", plain.url()), &[]).ok();
    assert_eq!([signed.requests().len(), plain.requests().len()], [0, 1]);
}
