//! The SQL function `stack_matches`.

use serde_json::json;

use crate::samples::with_runs;
use crate::support::{heap_yaml, shop};

#[test]
fn patterns_from_a_column_match_heap_stacks_and_sample_contexts() {
    let sandbox = shop::history();
    // The bytes of one request, and the samples.
    for (pattern, bytes, samples) in [
        ("serve", 2 * 64 + 1000 + 2 * 256 + 16, 300 + 100 + 500),
        ("serve > Pool::allocate", 2 * 64 + 1000, 0),
        ("main > parse(int)", 2 * 64, 300 + 100),
        ("parse > parse", 64, 100),
        ("parse > parse > parse", 0, 0),
        ("parse > serve", 0, 0),
        ("^serve > ^s(earch|uggest)", 1000 + 2 * 256 + 16, 500),
        ("serve > absent", 0, 0),
    ] {
        let sums = sandbox.sql(&format!(
            "WITH patterns (pattern) AS (VALUES ('main'), ('{pattern}'))
             SELECT sum(amount * stack_matches(stack_id, pattern)) FROM measured_stacks CROSS JOIN patterns
             WHERE run_id IN (5, 7) AND measure IN ('bytes', 'samples')
             GROUP BY pattern, run_id ORDER BY pattern <> 'main', run_id"
        ));
        assert_eq!(
            sums,
            json!([[100 * (4096 + 1656)], [950], [100 * bytes], [samples]]),
            "{pattern}"
        );
    }
}

#[test]
fn null_gives_null_an_unknown_stack_false_and_a_bad_pattern_an_error() {
    let sandbox = shop::history();
    let odd = "SELECT stack_matches(NULL, 'main') a, stack_matches(stack_id, NULL) b,
                 stack_matches('0123456789abcdef', 'main') c, stack_matches('text', 'main') d FROM stacks LIMIT 1";
    assert_eq!(sandbox.sql(odd), json!([[null, null, 0, 0]]));
    for (pattern, words) in
        [("main > (x", "no regular expression"), ("main >  > parse", "no call path")]
    {
        let sql = format!("SELECT stack_matches(stack_id, '{pattern}') FROM alloc_sites");
        sandbox.run_args(&["sql", &sql], b"").fails(&[words]);
    }
    let of_a_number = "SELECT stack_matches(run_id, 'main') FROM alloc_sites";
    sandbox.run_args(&["sql", of_a_number], b"").fails(&["takes a stack_id and a pattern"]);
}

/// Few stacks are looked up, and many are read in bulk. Deep ones share their outer calls.
#[test]
fn one_stack_gets_the_answer_that_it_gets_among_thousands() {
    const STACKS: u32 = 2500;
    // The digits of a stack's number, in base 4, choose its six innermost functions.
    let letters = |number: u32| {
        (0..6).map(move |place| ["a", "b", "c", "d"][(number >> (2 * place) & 3) as usize])
    };
    let path = |number, separator| {
        let outer = ["main"].into_iter().chain(["deep"; 30]);
        Vec::from_iter(outer.chain(letters(number))).join(separator)
    };
    let sites = Vec::from_iter((1..=STACKS).map(|it| (path(it, ">"), format!("TotalSize: {it}"))));
    let sites = Vec::from_iter(sites.iter().map(|(path, size)| (path.as_str(), size.as_str())));
    let contexts = (1..=STACKS).map(|it| format!("[{}]:{it}:0\n 1: {it}\n", path(it, ":1 @ ")));
    let sandbox = with_runs(&[&heap_yaml(&sites), &String::from_iter(contexts)]);

    let is_match = |number: &u32| {
        let mut rest = letters(*number);
        ["b", "a", "b"].iter().all(|wanted| rest.any(|letter| letter == *wanted))
    };
    for step in [1, 61, 1105] {
        let expected = (1..=STACKS).filter(|it| it % step == 0).filter(is_match);
        let expected = json!(Vec::from_iter(expected.map(|it| [it])));
        assert_ne!(expected, json!([]));
        for measure in ["bytes", "samples"] {
            let found = sandbox.sql(&format!(
                "SELECT amount FROM measured_stacks WHERE measure = '{measure}'
                 AND CASE WHEN amount % {step} = 0 THEN stack_matches(stack_id, 'main > ^b$ > ^a$ > ^b$') END ORDER BY 1"
            ));
            assert_eq!(found, expected, "{measure} of every {step}");
        }
    }
}
