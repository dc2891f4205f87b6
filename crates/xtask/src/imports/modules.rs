//! A crate's modules with the names that each declares, and the resolution of paths among them.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// An index into `ModuleTree`.
pub type ModuleId = usize;

pub const ROOT: ModuleId = 0;

pub struct ModuleTree(Vec<RustModule>);

#[derive(Default)]
pub struct RustModule {
    /// Such as `crate::a::b`.
    pub path: String,
    pub file: PathBuf,
    parent: Option<ModuleId>,
    names: BTreeMap<String, Vec<NameBinding>>,
    globs: Vec<GlobImport>,
}

struct NameBinding {
    meaning: NameMeaning,
    public: bool,
}

struct GlobImport {
    segments: Vec<String>,
    public: bool,
    /// The modules that `segments` names. `link_globs` fills this in.
    sources: Vec<ModuleId>,
}

#[derive(Clone)]
pub enum NameMeaning {
    Defined(ResolvedName),
    /// The name that a `use` gives to this path.
    Alias(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum ResolvedName {
    Module(ModuleId),
    /// A type or a trait that this module defines.
    Type(ModuleId),
    /// A function, constant or macro that this module defines.
    Value(ModuleId),
    OtherCrate,
}

/// A path as it is written in the source.
pub struct WrittenPath {
    pub module: ModuleId,
    pub line: usize,
    pub segments: Vec<String>,
    pub position: PathPosition,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PathPosition {
    Use,
    /// Before the `*` of a `use`.
    Glob,
    Code,
}

/// The lookups in progress. Globs may import each other, and `use name;` exports a macro under
/// its own name, so a lookup can lead back to itself.
type Lookups = Vec<(ModuleId, String)>;

impl ModuleTree {
    pub fn new(file: PathBuf) -> Self {
        Self(vec![RustModule { path: "crate".into(), file, ..Default::default() }])
    }

    pub fn module(&self, id: ModuleId) -> &RustModule {
        &self.0[id]
    }

    pub fn add_child(&mut self, parent: ModuleId, name: &str, file: PathBuf) -> ModuleId {
        let path = format!("{}::{name}", self.0[parent].path);
        self.0.push(RustModule { path, file, parent: Some(parent), ..Default::default() });
        self.0.len() - 1
    }

    pub fn bind(&mut self, module: ModuleId, name: String, meaning: NameMeaning, public: bool) {
        self.0[module].names.entry(name).or_default().push(NameBinding { meaning, public });
    }

    pub fn add_glob(&mut self, module: ModuleId, segments: Vec<String>, public: bool) {
        self.0[module].globs.push(GlobImport { segments, public, sources: Vec::new() });
    }

    /// Finds the module that each glob imports from. The path of one glob may go through a name
    /// that another brings in, so this repeats until nothing is added.
    pub fn link_globs(&mut self) {
        loop {
            let mut links = Vec::new();
            for (id, module) in self.0.iter().enumerate() {
                for (index, glob) in module.globs.iter().enumerate() {
                    for resolved in self.resolve(id, &glob.segments, &mut Lookups::new()) {
                        if let ResolvedName::Module(source) = resolved
                            && !glob.sources.contains(&source)
                        {
                            links.push((id, index, source));
                        }
                    }
                }
            }
            if links.is_empty() {
                return;
            }
            for (id, index, source) in links {
                self.0[id].globs[index].sources.push(source);
            }
        }
    }

    /// The modules from the root down to `module`.
    pub fn lineage(&self, module: ModuleId) -> Vec<ModuleId> {
        let mut lineage: Vec<_> =
            std::iter::successors(Some(module), |&id| self.0[id].parent).collect();
        lineage.reverse();
        lineage
    }

    /// The modules that define what `path` names. Naming a module imports nothing yet: the paths
    /// that go through that name do.
    pub fn imported_by(&self, path: &WrittenPath) -> Vec<ModuleId> {
        let resolved = self.resolve(path.module, &path.segments, &mut Lookups::new());
        let names_module = resolved.iter().any(|name| matches!(name, ResolvedName::Module(_)));
        let mut modules = Vec::new();
        for name in resolved {
            match (name, path.position) {
                (ResolvedName::Module(id), PathPosition::Glob) if self.defines_items(id) => {
                    modules.push(id);
                }
                (ResolvedName::Module(_) | ResolvedName::OtherCrate, _) => {}
                // A function that shares its name with a module counts where it is called.
                (_, PathPosition::Use | PathPosition::Glob) if names_module => {}
                (ResolvedName::Type(id) | ResolvedName::Value(id), _) => modules.push(id),
            }
        }
        modules
    }

    fn defines_items(&self, module: ModuleId) -> bool {
        self.0[module].names.values().flatten().any(|binding| {
            matches!(
                binding.meaning,
                NameMeaning::Defined(ResolvedName::Type(id) | ResolvedName::Value(id)) if id == module
            )
        })
    }

    /// Everything that `segments` can mean in `from`: a module and a function may share a name.
    fn resolve(
        &self,
        from: ModuleId,
        segments: &[String],
        open: &mut Lookups,
    ) -> Vec<ResolvedName> {
        let Some((last, prefix)) = segments.split_last() else { return Vec::new() };
        if prefix.is_empty() {
            return self.look_up(from, last, from, open);
        }
        let mut resolved = Vec::new();
        for outer in self.resolve(from, prefix, open) {
            match outer {
                ResolvedName::Module(module) => {
                    let found = self.look_up(module, last, from, open);
                    if found.is_empty() && self.0[module].globs.is_empty() {
                        // The crate compiles, so a macro in that module must define the name.
                        resolved.push(ResolvedName::Type(module));
                    }
                    resolved.extend(found);
                }
                ResolvedName::Type(_) | ResolvedName::OtherCrate => resolved.push(outer),
                ResolvedName::Value(_) => {}
            }
        }
        resolved
    }

    /// What `name` means in `module`, as far as code in `viewer` may see it.
    fn look_up(
        &self,
        module: ModuleId,
        name: &str,
        viewer: ModuleId,
        open: &mut Lookups,
    ) -> Vec<ResolvedName> {
        let scope = &self.0[module];
        match name {
            "crate" => return vec![ResolvedName::Module(ROOT)],
            "self" => return vec![ResolvedName::Module(module)],
            "super" => return scope.parent.map(ResolvedName::Module).into_iter().collect(),
            _ => {}
        }
        let lookup = (module, name.to_owned());
        let follow_imports = !open.contains(&lookup);
        open.push(lookup);
        let sees_private = self.lineage(viewer).contains(&module);
        let mut found = Vec::new();
        for binding in scope.names.get(name).into_iter().flatten() {
            if !binding.public && !sees_private {
                continue;
            }
            match &binding.meaning {
                NameMeaning::Defined(resolved) => found.push(*resolved),
                NameMeaning::Alias(segments) if follow_imports => {
                    let resolved = self.resolve(module, segments, open);
                    if resolved.is_empty() {
                        found.push(ResolvedName::OtherCrate);
                    }
                    found.extend(resolved);
                }
                NameMeaning::Alias(_) => {}
            }
        }
        // A declared item hides what a glob brings in, but a module does not hide a function.
        if follow_imports && found.iter().all(|name| matches!(name, ResolvedName::Module(_))) {
            for glob in scope.globs.iter().filter(|glob| glob.public || sees_private) {
                for &source in &glob.sources {
                    found.extend(self.look_up(source, name, module, open));
                }
            }
        }
        open.pop();
        found
    }
}
