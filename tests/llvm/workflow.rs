//! The jobs of `examples/ci/profiles.yml`, each on a fresh machine, around one S3 bucket.

use serde_json::{Value, json};

use crate::actions::{Context, Job, parse_yaml, run_job};
use crate::support::{PROGRAM, Sandbox, project_file, s3};

const WORKFLOW: &str = "examples/ci/profiles.yml";
const REPOSITORY: &str = "team/app";

/// Keeps the pull request's number and the comment, beside the job's folder.
const STAND_IN_FOR_GH: &str = r#"#!/bin/bash
set -eu
[[ $GH_TOKEN && "$1 $2 $4" == 'pr comment --body-file' ]]
cp "$5" "../comment-on-$3"
"#;

/// A repository, its settings, and the tools that its runners have.
struct Team {
    sandbox: Sandbox,
    history: String,
    secret: String,
    workflow: Value,
}

impl Team {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("bin/gh", STAND_IN_FOR_GH);
        sandbox.sh(&format!(
            "chmod +x bin/gh
             ln -s '{PROGRAM}' bin/memprof-db
             ln -s \"$(command -v clang++-22)\" bin/clang++
             git init -q -b main
             git config user.name test
             git config user.email test@example.com"
        ));
        let workflow = parse_yaml(&std::fs::read_to_string(project_file(WORKFLOW)).unwrap());
        let history = s3::new_folder();
        let secret = std::env::var("AWS_SECRET_ACCESS_KEY").unwrap();
        let team = Self { sandbox, history, secret, workflow };
        team.commit(8);
        team
    }

    /// Commits a program that allocates `mebibytes`.
    fn commit(&self, mebibytes: u32) {
        let program = format!(
            "char *volatile sink;
             __attribute__((noinline)) void parse() {{ sink = new char[{mebibytes} << 20]; sink[0] = 1; }}
             int main() {{ parse(); delete[] sink; }}"
        );
        self.sandbox.write("app.cpp", program);
        let message = format!("change {}", fastrand::u64(..));
        self.sandbox.sh(&format!("git add app.cpp; git commit -q --allow-empty -m '{message}'"));
    }

    /// An event at the commit that is checked out, with the repository's secrets.
    fn event(&self, name: &str) -> Context {
        let variable = |name| std::env::var(name).unwrap();
        let path = format!("{}:{}", self.sandbox.path("bin").display(), variable("PATH"));
        Context::default()
            .with("github.event_name", name)
            .with("github.sha", self.sandbox.sh("git rev-parse HEAD").stdout.trim())
            .with("github.repository", REPOSITORY)
            .with("github.repositoryUrl", self.sandbox.path("").to_str().unwrap())
            .with("github.token", "token")
            .with("vars.PROFILE_HISTORY", &self.history)
            .with("vars.AWS_REGION", "us-east-1")
            .with("env.AWS_ENDPOINT_URL", &variable("AWS_ENDPOINT_URL"))
            .with("env.PATH", &path)
            .with("secrets.AWS_ACCESS_KEY_ID", &variable("AWS_ACCESS_KEY_ID"))
            .with("secrets.AWS_SECRET_ACCESS_KEY", &self.secret)
    }

    fn run(&self, name: &str, event: &Context) -> Job {
        let job = run_job(&self.workflow, event);
        assert_eq!(job.name, name);
        job
    }

    fn push_to_main(&self, mebibytes: u32) {
        self.commit(mebibytes);
        self.run("main", &self.event("push").with("github.ref", "refs/heads/main")).outcome.ok();
    }

    /// Each comes from a branch that is named `main`. As on GitHub, the job gets its merge commit.
    fn pull_request(&self, number: u32, repository: &str, mebibytes: u32) -> Job {
        self.sandbox.sh("git checkout -q --detach");
        self.commit(mebibytes);
        self.sandbox.sh("change=$(git rev-parse HEAD)
             git checkout -q --detach main
             git merge -q --no-ff -m merge $change");
        let mut event = (self.event("pull_request"))
            .with("github.head_ref", "main")
            .with("github.event.pull_request.number", &number.to_string())
            .with("github.event.pull_request.head.repo.full_name", repository);
        if repository != REPOSITORY {
            event = event
                .with("secrets.AWS_ACCESS_KEY_ID", "")
                .with("secrets.AWS_SECRET_ACCESS_KEY", "");
        }
        let job = self.run("gate", &event);
        self.sandbox.sh("git checkout -q main");
        job
    }

    /// Runs a command on the history, in a machine's folder.
    fn ask(&self, machine: &Sandbox, line: &str) -> String {
        let command = format!("XDG_CACHE_HOME=$(mktemp -d -p \"$PWD\") $MEMPROF {line}");
        machine.sh(&format!("{command} --db {}", self.history)).stdout
    }

    /// The number, branch and series of each run in the history.
    fn runs(&self) -> Value {
        let sql = "SELECT run_id, b.value AS branch, s.value AS series
                   FROM run_labels b JOIN run_labels s USING (run_id)
                   WHERE b.key = 'branch' AND s.key = 'series' ORDER BY 1";
        crate::support::rows(&self.ask(&self.sandbox, &format!("sql --format json \"{sql}\"")))
    }
}

#[track_caller]
fn assert_found_growth(job: &Job, result: &str) {
    assert_eq!(job.outcome.status, Some(1), "{}", job.outcome.stderr);
    let text = job.machine.text(result);
    assert!(text.starts_with("**Profile check failed:**"), "{text}");
    assert!(text.contains("| parse | 8.0 MiB | 12.0 MiB |"), "{text}");
    assert!(job.machine.text("work/report.html").contains("parse()"));
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_passes_actionlint() {
    Sandbox::new().sh(&format!("actionlint '{}' >&2", project_file(WORKFLOW).display()));
}

#[test]
#[ignore = "needs LLVM and an S3 server"]
fn a_pull_request_is_gated_and_never_becomes_the_baseline() {
    let team = Team::new();
    // There is no history yet.
    assert_found_growth(&team.pull_request(1, REPOSITORY, 12), "comment-on-1");
    team.push_to_main(8);

    let from_fork = team.pull_request(2, "stranger/app", 12);
    assert_found_growth(&from_fork, "summary");
    assert!(!from_fork.machine.path("comment-on-2").exists());

    // Main has grown, but its job has not run. So only the history knows the 8 MiB.
    team.commit(12);
    assert_found_growth(&team.pull_request(3, REPOSITORY, 12), "comment-on-3");
    let harmless = team.pull_request(4, REPOSITORY, 8);
    harmless.outcome.ok();
    assert!(harmless.machine.text("comment-on-4").starts_with("**Profile check passed:**"));

    assert_eq!(
        team.runs(),
        json!([
            [1, "pr-1", "gate"],
            [2, "main", "heap"],
            [3, "main", "counters"],
            [4, "pr-3", "gate"],
            [5, "pr-4", "gate"]
        ])
    );
}

#[test]
#[ignore = "needs LLVM and an S3 server"]
fn a_key_that_is_refused_fails_the_gate() {
    let team = Team { secret: "outdated".to_owned(), ..Team::new() };
    let job = team.pull_request(1, REPOSITORY, 8);
    assert_eq!(job.outcome.status, Some(2), "{}", job.outcome.stderr);
    assert!(job.machine.text("comment-on-1").contains("could not compare"));
}

#[test]
#[ignore = "needs LLVM and an S3 server"]
fn retention_keeps_what_a_releases_manifest_needs() {
    let team = Team::new();
    team.push_to_main(8);
    let tag = team.event("push").with("github.ref_type", "tag").with("github.ref_name", "v1.0");
    let release = team.run("release", &tag);
    release.outcome.ok();
    team.push_to_main(9);
    team.push_to_main(10);

    team.run("retention", &team.event("schedule").with("vars.PROFILE_KEEP", "1")).outcome.ok();
    assert_eq!(
        team.runs(),
        json!([[2, "main", "v1.0"], [5, "main", "heap"], [6, "main", "counters"]])
    );

    team.ask(&release.machine, "export --from-manifest work/app.json -o again");
    assert_eq!(release.machine.read("again"), release.machine.read("work/app.profdata"));
    let shown = release.machine.sh("work/app; llvm-profdata-22 show --all-functions again").stdout;
    assert!(shown.contains("_Z5parsev"), "{shown}");
}
