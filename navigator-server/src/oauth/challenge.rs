//! What a server's `WWW-Authenticate` header asks for.

use serde::{Deserialize, Serialize};

use super::records::Record;

const MAX_HEADER_BYTES: usize = 8 * 1024;

/// The parameters of a `Bearer` challenge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Challenge {
    pub(crate) resource_metadata: Option<String>,
    pub(crate) scopes: Vec<String>,
    /// The token was good, but did not allow the call.
    pub(crate) insufficient_scope: bool,
}

impl Record for Challenge {
    const KIND: &str = "challenge";
}

impl Challenge {
    /// Reads what it can. Servers leave URLs unquoted and commas out, which a strict parser would refuse.
    pub(crate) fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let mut rest = if header.len() > MAX_HEADER_BYTES { "" } else { header };
        let mut bearer = false;
        while let Some(start) = rest.find(|c| !is_separator(c)) {
            rest = &rest[start..];
            let (name, after) = rest.split_at(rest.find(|c| c == '=' || is_separator(c)).unwrap_or(rest.len()));
            let Some(after) = after.trim_start().strip_prefix('=') else {
                (bearer, rest) = (name.eq_ignore_ascii_case("bearer"), after);
                continue;
            };
            let (value, after) = value(after.trim_start());
            rest = after;
            match name.to_ascii_lowercase().as_str() {
                "resource_metadata" if bearer => challenge.resource_metadata = Some(value),
                "scope" if bearer => challenge.scopes = value.split_whitespace().map(str::to_owned).collect(),
                "error" if bearer => challenge.insufficient_scope = value == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// Splits a quoted or bare value from what follows it.
fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find(is_separator).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => break,
            '\\' => value.extend(chars.next()),
            _ => value.push(c),
        }
    }
    (value, chars.as_str())
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn reads_only_the_bearer_challenge() {
        let challenge = Challenge::parse(
            r#"Negotiate YII=, Basic scope="no", bearer Error=insufficient_scope, realm="a \"b\", scope=c",
               scope = "read  write" resource_metadata=https://crm.example/prm?x=1, DPoP scope="other""#,
        );
        let expected = Challenge {
            resource_metadata: Some("https://crm.example/prm?x=1".into()),
            scopes: vec!["read".into(), "write".into()],
            insufficient_scope: true,
        };
        assert_eq!(challenge, expected);
    }

    #[test]
    fn any_header_is_read_to_its_end() {
        let pieces = ["Bearer", "scope", "=", "\"", "\\", ",", " ", "é", "\u{2003}", "x"];
        let mut rng = StdRng::seed_from_u64(4);
        for _ in 0..5000 {
            let header: String = (0..12).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            assert!(Challenge::parse(&header).scopes.iter().all(|scope| !scope.contains(' ')), "{header}");
        }
    }
}
