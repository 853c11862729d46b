//! Which of a tool's lessons stay.

use std::collections::HashMap;
use std::hash::Hash;

use navigator_core::ports::LessonBounds;

/// Decides for each lesson of one tool, given newest first by its user, whether it stays.
///
/// A user's surplus goes before anyone else's lessons do, so one busy user can't push the others out.
pub(crate) fn within<U: Eq + Hash>(bounds: LessonBounds) -> impl FnMut(U) -> bool {
    let mut by_user = HashMap::new();
    let mut kept = 0;
    move |user| {
        let own = by_user.entry(user).or_insert(0);
        let stays = *own < bounds.per_user && kept < bounds.per_tool;
        *own += usize::from(stays);
        kept += usize::from(stays);
        stays
    }
}
