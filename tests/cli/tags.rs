//! The measures and tags of profiles of whole call stacks, in every command.

use serde_json::{Value, json};

use crate::support::tagged::{CPU, MS, history, profile};
use crate::support::{Sandbox, page};

/// Some columns of what a command prints. It must give no warning.
#[track_caller]
fn columns(sandbox: &Sandbox, line: &str, names: &[&str]) -> Value {
    let printed = sandbox.run(&format!("{line} --format json")).ok().without_warning().stdout;
    let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
    rows.iter().map(|row| Value::from_iter(names.iter().map(|name| row[name].clone()))).collect()
}

#[test]
fn the_shares_of_a_tag_add_up() {
    let sandbox = history();
    assert_eq!(
        columns(&sandbox, "top --runs 1 --by thread", &["thread", "cpu", "share"]),
        json!([["a", 1000 * MS, 50.0], ["b", 700 * MS, 35.0], ["[none]", 300 * MS, 15.0]])
    );
    assert_eq!(
        columns(
            &sandbox,
            "top --runs 1 --by tag:tenant --focus parse --measure samples",
            &["tag:tenant", "samples"]
        ),
        json!([["x", 100], ["y", 20]])
    );
    assert_eq!(
        columns(&sandbox, "diff 1 4 --by tag:tenant", &["tag:tenant", "old_cpu", "new_cpu"]),
        json!([["y", 200 * MS, 400 * MS]])
    );
    sandbox.run("diff 1 4 --by thread --function parse").fails(&["--focus"]);
}

#[test]
fn tags_narrow_every_command() {
    let sandbox = history();
    for (tags, old, new) in [
        ("--tag thread=b", 700, 900),
        ("--tag thread=b --tag tenant=x", 500, 500),
        ("--tag thread=a --tag thread=b", 1700, 1900),
        ("--tag thread=[none]", 300, 300),
    ] {
        let [old, new] = [old * MS, new * MS];
        let top = columns(&sandbox, &format!("top --runs 1 --by inclusive {tags}"), &["cpu"]);
        assert_eq!(top[0][0], old, "{tags}");
        for trend in ["trend", "trend main"] {
            assert_eq!(
                columns(&sandbox, &format!("{trend} {tags}"), &["cpu"]),
                json!([[old], [new]])
            );
        }
        let check = format!("check 1 4 --max-growth 50% --min-change 1s {tags}");
        assert_eq!(columns(&sandbox, &check, &["old_cpu", "new_cpu"]), json!([[old, new]]));
        assert_eq!(page::totals(&sandbox, &format!("1 4 {tags}")), [old, new]);
        sandbox.run(&format!("export --pprof --runs 4 {tags} -o out")).ok();
        sandbox.run("ingest out --db copy.db").ok();
        assert_eq!(
            columns(&sandbox, "runs --runs latest --db copy.db", &["total"]),
            json!([[new]])
        );
    }
    let folded = sandbox.run("export --folded --runs 1 --tag tenant=y").ok().stdout;
    assert_eq!(folded, format!("main;parse {}\n", 200 * MS));
    assert_eq!(columns(&sandbox, "diff 1 4 --tag tenant=x", &["function"]), json!([]));
    assert_eq!(sandbox.run("check 1 4 --max-growth 50% --tag tenant=y").status, Some(1));
    let lines = sandbox.rows("annotate parse --runs 1 --tag tenant=y -C 0");
    assert!(
        lines.as_array().unwrap().iter().any(|row| row[1] == 21 && row[2] == 200 * MS),
        "{lines}"
    );
    let report = page::profile(&sandbox.run("report --runs 1 --tag tenant=y -o -").ok().stdout);
    assert!(!report["tagSets"].to_string().contains('x'), "{}", report["tagSets"]);
}

#[test]
fn an_unknown_tag_lists_those_there_are() {
    let sandbox = history();
    for command in [
        "top --runs 1",
        "diff 1 4",
        "trend",
        "check 1 4 --max-growth 1",
        "annotate parse --runs 1",
        "report --runs 1",
        "export --folded --runs 1",
    ] {
        sandbox.run(&format!("{command} --tag user=x")).fails(&["`user`", "`tenant`, `thread`"]);
        sandbox.run(&format!("{command} --tag tenant=z")).fails(&["`tenant=z`", "`x`, `y`"]);
    }
    sandbox.run("top --runs 1 --by process").fails(&["`process`", "`tenant`, `thread`"]);
    sandbox.run("top --runs 2 --by thread").fails(&["no tags"]);
    sandbox.run("export --extbinary --tag tenant=x").fails(&["--tag"]);
}

#[test]
fn each_question_is_about_the_runs_with_its_measure() {
    let sandbox = history();
    sandbox.run("export --parquet --runs all -o folder").ok();
    for (options, measure, old, new) in [
        ("", "delay", 2 * MS, 5 * MS),
        ("--measure cpu", "cpu", 2000 * MS, 2200 * MS),
        ("--measure cpu --db folder", "cpu", 2000 * MS, 2200 * MS),
        ("--measure samples", "samples", 200, 220),
        ("--measure goroutine", "goroutine", 10, 30),
    ] {
        for (runs, amount) in [("", new), ("--runs latest", new), ("--runs previous", old)] {
            let top =
                columns(&sandbox, &format!("top --by inclusive {runs} {options}"), &[measure]);
            assert_eq!(top[0][0], amount, "{runs} {options}");
        }
        let change = format!("change_{measure}");
        let diff = columns(&sandbox, &format!("diff previous latest {options}"), &[&change]);
        assert_eq!(diff, json!([[new - old]]), "{options}");
        if !options.contains("folder") {
            let check = format!("check previous latest --max-growth 300% {options}");
            assert_eq!(columns(&sandbox, &check, &[&change]), diff);
        }
    }
    assert_eq!(
        columns(&sandbox, "trend", &["run_id", "cpu"]),
        json!([[1, 2000 * MS], [4, 2200 * MS]])
    );
    assert_eq!(columns(&sandbox, "trend --measure goroutine", &["goroutine"]), json!([[10], [30]]));
    assert_eq!(columns(&sandbox, "diff 1..3 4..6", &["change_cpu"]), json!([[200 * MS]]));
    let named = "query diff --param old=previous --param new=latest --param measure=cpu";
    assert_eq!(columns(&sandbox, named, &["change_amount"]), json!([[200 * MS]]));
    assert_eq!(
        columns(&sandbox, "query hot-functions", &["self_samples", "self_amount"])[0],
        json!([260, 2600 * MS])
    );
    let folded = sandbox.run("export --folded --runs latest --measure goroutine").ok().stdout;
    assert_eq!(folded, "main;wait 30\n");
    sandbox.run("top --runs 2 --measure cpu").fails(&["run 2 did not record cpu"]);
    sandbox.run("top --runs all").ok().says(&["did not record cpu"]);
}

#[test]
fn goroutines_are_a_mean_and_no_coarse_samples() {
    let sandbox = history();
    let top = "top --runs all --measure goroutine";
    assert_eq!(columns(&sandbox, top, &["goroutine"]), json!([[20]]));
    assert_eq!(
        columns(&sandbox, "query top --param measure=goroutine", &["amount"]),
        json!([[20]])
    );
    assert_eq!(sandbox.run("export --folded --measure goroutine").ok().stdout, "main;wait 20\n");
    assert!(!sandbox.run(top).ok().says(&["mean per recording"]).stderr.contains("coarse"));
}

#[test]
fn times_are_shown_and_given_as_times() {
    let sandbox = history();
    let runs = sandbox.run("runs").ok().stdout;
    assert!(["2.20 s", "goroutine", "5.0 ms"].iter().all(|text| runs.contains(text)), "{runs}");
    assert!(sandbox.run("top").ok().stdout.contains("5.0 ms"));
    for (least, status) in [("200ms", 1), ("201ms", 0), ("0.3s", 0), ("200000000", 1)] {
        let check = sandbox.run(&format!("check 1 4 --max-growth 0 --min-change {least}"));
        assert_eq!(check.status, Some(status), "{least}: {}", check.stderr);
    }
    sandbox.run("check 2 5 --max-growth 0 --min-change 1s").fails(&["goroutine", "--min-change"]);
}

#[test]
fn overlap_goes_by_the_measure() {
    // Each function counts with its mean share, times 1 less the difference of its shares.
    let part = |[old, new]: [f64; 2]| {
        let [old, new] = [old / 2000.0, new / 2200.0];
        100.0 * (old + new) / 2.0 * (1.0 - (old - new).abs())
    };
    let percent: f64 = [[1200.0, 1400.0], [500.0; 2], [300.0; 2]].map(part).iter().sum();
    history().run("overlap previous latest --measure cpu").ok().says(&[&format!("{percent:.3}%")]);
}

/// A count of 100 has a standard deviation of 10, even if the old runs agree.
#[test]
fn cpu_time_has_the_noise_of_its_samples() {
    let sandbox = Sandbox::new();
    for (second, ticks) in (0..).zip([100, 100, 100, 100, 100, 110, 200]) {
        sandbox.write("profile", profile(second, CPU, &[("main", "", &[ticks, ticks * 10 * MS])]));
        sandbox.run("ingest profile").ok();
    }
    sandbox.run("check 1..5 6 --beyond-spread").ok();
    assert_eq!(sandbox.run("check 1..5 7 --beyond-spread").status, Some(1));
}
