use super::*;

#[test]
fn stacks_are_read_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let text = "main;GC Thread (idle) 3\nmain;#hidden;step 2 4\nmain;GC Thread (idle) 2\n";
    for saved in [
        text.to_owned(),
        format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
        format!("# from staging\n\n{}", text.replace('\n', " \n\n").trim_end()),
        text.replace(" 3", "\t3.0").replace("main;", "main; ") + "main;never 0\n",
    ] {
        ingest(&sandbox, saved).ok().without_warning();
        assert_eq!(
            folded(&sandbox, "samples"),
            ["main;#hidden;step 2 4", "main;GC Thread (idle) 5"]
        );
    }
}

#[test]
fn a_function_is_one_whatever_its_line_or_its_tier() {
    let sandbox = Sandbox::new();
    let text = "A.run_[0];A.f_[j] 1\nA.run_[j];A.f_[i] 2\n 3\n\
                <module> (app.py:9);run (lib/a b.py:4) 4\n<module> (app.py:10);run (lib/a b.py:5) 8\n";
    ingest(&sandbox, text).ok();
    let stacks = ["<module> (app.py);run (lib/a b.py) 12", "A.run;A.f 3", "[no stack] 3"];
    assert_eq!(folded(&sandbox, "samples"), stacks);
    assert!(sandbox.run("top --by function --format csv").ok().stdout.contains("lib/a b.py,5"));
}

#[test]
fn fractions_keep_their_shares() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, "main;a 0.25\nmain;b 1.75\n").ok();
    assert_eq!(folded(&sandbox, "millionths"), ["main;a 250000", "main;b 1750000"]);
    assert_eq!(folded(&sandbox, "samples"), ["main;b 2"]);
    ingest(&sandbox, "main;a 1000.25\nmain;b 3e3\n").ok();
    assert_eq!(sandbox.sql("SELECT event FROM runs"), json!([["millionths"], ["samples"]]));
}

#[test]
fn other_texts_and_damage_are_refused() {
    assert_refused([
        ("main;a 1\nmain;b 2\nmain;c\n", &["line 3", "count"][..]),
        ("main;a 1\nmain;b 1,234\n", &["line 2", "comma"]),
        ("main;a 1\nmain;b -2\n", &["line 2", "sign"]),
        ("main;a 1 2\nmain;b 3 4\n", &["two counts", "`diff`"]),
        ("nr_free_pages 12\nnr_dirty 3\n", &["no profile format"]),
        ("int x = 1;\nreturn x; // 2\n}\n", &["no profile format"]),
        ("LFoo;bar:300\n 1: 300\n 2: 7\n", &["no header"]),
    ]);
}
