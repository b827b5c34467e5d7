//! Reads the data that the page gets.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Sandbox;

/// What a report knows about its runs.
pub fn profile(page: &str) -> Value {
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let (data, _) = data.split_once("</script>").unwrap();
    serde_json::from_str::<Value>(data).unwrap()["answers"]["profile"].take()
}

/// The old and the new sum of each stack, in ascending order.
pub fn stack_sums(profile: &Value) -> Vec<[u64; 2]> {
    let deflated = BASE64_STANDARD.decode(profile["stacks"].as_str().unwrap()).unwrap();
    let mut bytes = flate2::read::ZlibDecoder::new(&deflated[..]);
    let mut next = || leb128::read::unsigned(&mut bytes).ok();
    let mut sums = Vec::new();
    while let Some(_shared_chains) = next() {
        for _own_chain in 0..next().unwrap() {
            next();
        }
        sums.push([next().unwrap(), next().unwrap()]);
    }
    sums.sort_unstable();
    sums
}

/// The old and the new total of a report with these arguments.
pub fn totals(sandbox: &Sandbox, arguments: &str) -> [u64; 2] {
    let profile = profile(&sandbox.run(&format!("report {arguments} -o -")).ok().stdout);
    let sums = stack_sums(&profile);
    [0, 1].map(|side| {
        sums.iter().map(|sums| sums[side]).sum::<u64>()
            / profile["divisors"][side].as_u64().unwrap()
    })
}
