//! Replaces the links that a package uses with copies of what they lead to.

use stanchion_model::package::Files;

use super::{
    archive::{ArchiveError, Unpacker},
    links::{Aliases, Links},
    path::{inside, is_hidden},
};
use crate::util::limits;

/// Follows the link at `path`, if there is one and it leads to a file.
pub fn one(
    files: &mut Files,
    links: &mut Links,
    unpacker: &Unpacker,
    path: &str,
) -> Result<(), ArchiveError> {
    if !links.contains(path) || !files.contains_key(&links.resolve(files, path)?) {
        return Ok(());
    }
    let aliases = links.aliases(files, path)?;
    unpacker.admit_copies(aliases.len(), size(files, &aliases))?;
    links.remove(path);
    copy(files, aliases);
    Ok(())
}

/// A link in `folder` must lead somewhere, or objects would go missing in silence and be pruned.
/// Hidden ones, and with `reads_all` those outside, are followed only where that is possible.
pub fn within(
    files: &mut Files,
    links: &Links,
    unpacker: &Unpacker,
    folder: &str,
    reads_all: bool,
) -> Result<(), ArchiveError> {
    let (mut all, mut optional) = (Aliases::new(), Vec::new());
    for link in links.paths() {
        match inside(folder, link) {
            Some(rest) if !is_hidden(rest) => {
                let aliases = links.aliases(files, link)?;
                unpacker.count_copies(aliases.len(), size(files, &aliases))?;
                all.extend(aliases);
            }
            Some(_) => optional.push(link),
            None if reads_all => optional.push(link),
            None => {}
        }
    }
    // Only now, so that a package over the limits is refused as that, however much memory is free.
    unpacker.hold(size(files, &all))?;
    let mut room = limits::OPTIONAL_LINKS;
    for aliases in optional.into_iter().flat_map(|link| links.aliases(files, link)) {
        let bytes = size(files, &aliases);
        let Some(left) = room.checked_sub(bytes) else { continue };
        match unpacker.admit_copies(aliases.len(), bytes) {
            Ok(()) => all.extend(aliases),
            Err(ArchiveError::TooLarge | ArchiveError::TooManyFiles) => continue,
            Err(error) => return Err(error),
        }
        room = left;
    }
    copy(files, all);
    Ok(())
}

fn size(files: &Files, aliases: &Aliases) -> u64 {
    aliases.iter().map(|(alias, file)| (alias.len() + files[file].len()) as u64).sum()
}

fn copy(files: &mut Files, aliases: Aliases) {
    for (alias, file) in aliases {
        files.insert(alias, files[&file].clone());
    }
}
