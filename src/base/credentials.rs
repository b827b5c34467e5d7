//! Keeps the secrets in URLs out of text that is stored.

/// `text`, in which each URL has lost its user, its password and its query, since any of them may
/// be a token. This does not parse URLs, because it must also work on malformed ones.
pub fn without_credentials(text: &str) -> String {
    Vec::from_iter(text.split(' ').map(of_word)).join(" ")
}

fn of_word(word: &str) -> String {
    // A quoted word stays one.
    match word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inside) => format!("'{}'", of_word(inside)),
        None => url_without_credentials(word),
    }
}

/// The same for one URL, which may have spaces.
pub fn url_without_credentials(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    let (before_query, query) = rest.split_once('?').unwrap_or((rest, ""));
    if query.contains('@') {
        // A password may hold a `?`, and a query an `@`, so no part is known to be the host.
        return format!("{scheme}://");
    }
    let place = before_query.rsplit_once('@').map_or(before_query, |(_, place)| place);
    format!("{scheme}://{place}")
}
