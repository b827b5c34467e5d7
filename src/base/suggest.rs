//! Guesses at mistyped names.

/// Up to three of `known` that `typed` may have been meant for, the likeliest first.
pub fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    const LIKELY: f64 = 0.75;
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let mut scored: Vec<(f64, &str)> = known.map(|name| (likeness(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored
        .into_iter()
        .take_while(|(score, _)| *score >= LIKELY)
        .take(3)
        .map(|(_, name)| name)
        .collect()
}

/// A hint with the nearest of `known`, or else `otherwise`.
pub fn suggest<'a>(typed: &str, known: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    match &nearest(typed, known)[..] {
        [] => otherwise.to_owned(),
        names => format!("did you mean `{}`?", names.join("` or `")),
    }
}
