//! Paths inside an archive. The top is the empty path.

use std::collections::BTreeMap;

pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The rest of `path`, if it is inside `folder`.
pub fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// The entries inside `folder`, each with the rest of its path.
pub fn below<'a, T>(
    entries: &'a BTreeMap<String, T>,
    folder: &'a str,
) -> impl Iterator<Item = (&'a str, &'a T)> {
    let from_folder = entries.range(join(folder, "")..);
    from_folder.map_while(move |(path, entry)| Some((inside(folder, path)?, entry)))
}
