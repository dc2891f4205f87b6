//! Makes the names of components and Installations unique.

use std::collections::BTreeSet;

/// A release's name may have dots, and is unique only in its namespace.
pub fn unique_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = wanted.replace('.', "-");
    let (mut name, mut number) = (stem.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_of_one_name_become_different_components() {
        let mut taken = BTreeSet::new();
        let names = ["a.b", "a-b", "a-b"].map(|name| unique_name(name, &mut taken));
        assert_eq!(names, ["a-b", "a-b-2", "a-b-3"]);
    }
}
