//! Cutting text, finding near names, and writing JSON.

mod invisible;
mod json;

pub use invisible::{escape_invisible, is_invisible};
pub(crate) use json::append_escaped;
pub use json::{compact_json, without_lone_surrogates, write_json};

/// The longest start of `text` that fits in `bytes` and ends between characters.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text`, or its head and an ellipsis when it is longer than `bytes`.
pub(crate) fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", head(text, bytes)) }
}

/// The labels of up to three candidates whose names are close to `wanted`, closest first.
pub(crate) fn nearest<'a, T>(wanted: &str, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Vec<T> {
    let fold = |name: &str| head(name, 100).chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let wanted = fold(wanted);
    let mut scored: Vec<_> = candidates
        .into_iter()
        .map(|(name, label)| {
            let name = fold(name);
            // Shared letter pairs catch reordered words, and edit distance catches slips in short names.
            (strsim::sorensen_dice(&wanted, &name).max(strsim::normalized_damerau_levenshtein(&wanted, &name)), label)
        })
        .filter(|(similarity, _)| *similarity >= 0.4)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, label)| label).collect()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_cut_is_the_longest_head_that_fits() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: String =
                (0..rng.random_range(0..20)).map(|_| *['a', 'é', '☕', '🦀'].choose(&mut rng).unwrap()).collect();
            let bytes = rng.random_range(0..90);
            let cut = head(&text, bytes);
            assert!(text.starts_with(cut) && cut.len() <= bytes);
            assert!(text[cut.len()..].chars().next().is_none_or(|next| cut.len() + next.len_utf8() > bytes));
        }
    }

    #[test]
    fn near_names_forgive_slips_case_and_word_order() {
        let names = ["list_teams", "create_issue", "post_message"].map(|name| (name, name));
        for wanted in ["creat_isue", "createIssue", "issue_create"] {
            assert_eq!(nearest(wanted, names), ["create_issue"]);
        }
        assert!(nearest("zzz", names).is_empty());
    }
}
