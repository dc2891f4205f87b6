//! Reads a crate's source into its modules and the paths that are written in them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Ident, Item, Meta, Token, UseTree, Visibility};

use super::modules::{
    ModuleId, ModuleTree, NameMeaning, PathPosition, ROOT, ResolvedName, WrittenPath,
};
use super::tokens;

pub fn read_crate(root: &Path) -> Result<(ModuleTree, Vec<WrittenPath>)> {
    let mut visitor = CrateVisitor {
        tree: ModuleTree::new(root.into()),
        paths: Vec::new(),
        module: ROOT,
        directory: root.with_file_name(""),
        variables: Vec::new(),
        test_only: false,
        error: None,
    };
    visitor.visit_file(&parse_file(root)?);
    if let Some(error) = visitor.error {
        return Err(error);
    }
    visitor.tree.link_globs();
    Ok((visitor.tree, visitor.paths))
}

fn parse_file(file: &Path) -> Result<syn::File> {
    let text =
        fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    syn::parse_file(&text)
        .map_err(|error| anyhow!("{}:{}: {error}", file.display(), error.span().start().line))
}

struct CrateVisitor {
    tree: ModuleTree,
    paths: Vec<WrittenPath>,
    module: ModuleId,
    /// Where the files of the current module's children are.
    directory: PathBuf,
    /// The local variables in scope, which hide functions of the same name.
    variables: Vec<String>,
    /// Set by `#[cfg(test)]`, which `syn` visits before the rest of the node that carries it.
    test_only: bool,
    error: Option<anyhow::Error>,
}

impl CrateVisitor {
    fn record(&mut self, line: usize, segments: Vec<String>, position: PathPosition) {
        let is_variable = matches!(&segments[..], [name] if self.variables.contains(name));
        if !self.test_only && !is_variable {
            self.paths.push(WrittenPath { module: self.module, line, segments, position });
        }
    }

    fn bind(&mut self, name: &Ident, meaning: NameMeaning, public: bool) {
        self.tree.bind(self.module, name.to_string(), meaning, public);
    }

    fn define(&mut self, item: &Item) {
        let (a_type, a_value) = (ResolvedName::Type(self.module), ResolvedName::Value(self.module));
        let (name, visibility, resolved) = match item {
            Item::Const(item) => (&item.ident, &item.vis, a_value),
            Item::Fn(item) => (&item.sig.ident, &item.vis, a_value),
            Item::Static(item) => (&item.ident, &item.vis, a_value),
            Item::Enum(item) => (&item.ident, &item.vis, a_type),
            Item::Struct(item) => (&item.ident, &item.vis, a_type),
            Item::Trait(item) => (&item.ident, &item.vis, a_type),
            Item::Type(item) => (&item.ident, &item.vis, a_type),
            Item::Union(item) => (&item.ident, &item.vis, a_type),
            Item::Macro(syn::ItemMacro { ident: Some(name), attrs, .. }) => {
                if attrs.iter().any(|attribute| attribute.path().is_ident("macro_export")) {
                    self.tree.bind(ROOT, name.to_string(), NameMeaning::Defined(a_value), true);
                }
                (name, &Visibility::Inherited, a_value)
            }
            _ => return,
        };
        self.bind(name, NameMeaning::Defined(resolved), is_public(visibility));
    }

    /// Binds the names of one `use`. Unless it is `public`, and so a re-export, it imports them.
    fn read_use(&mut self, tree: &UseTree, mut prefix: Vec<String>, public: bool) {
        let (name, rename) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.read_use(&path.tree, prefix, public);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(tree, prefix.clone(), public);
                }
                return;
            }
            UseTree::Glob(glob) => {
                self.tree.add_glob(self.module, prefix.clone(), public);
                if !public {
                    self.record(glob.star_token.span.start().line, prefix, PathPosition::Glob);
                }
                return;
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if name != "self" {
            prefix.push(name.to_string());
        }
        let Some(last) = prefix.last() else { return };
        let alias = rename.unwrap_or_else(|| last.clone());
        self.tree.bind(self.module, alias, NameMeaning::Alias(prefix.clone()), public);
        if !public {
            self.record(name.span().start().line, prefix, PathPosition::Use);
        }
    }

    fn read_module(&mut self, item: &syn::ItemMod) -> Result<()> {
        let name = item.ident.to_string();
        let declared_in = self.tree.module(self.module).file.clone();
        if item.attrs.iter().any(|attribute| attribute.path().is_ident("path")) {
            bail!("{}: #[path] on `mod {name}` is not supported", declared_in.display());
        }
        let directory = self.directory.join(name.trim_start_matches("r#"));
        let file = if item.content.is_some() {
            declared_in
        } else if directory.join("mod.rs").exists() {
            directory.join("mod.rs")
        } else {
            directory.with_extension("rs")
        };
        let child = self.tree.add_child(self.module, &name, file.clone());
        let meaning = NameMeaning::Defined(ResolvedName::Module(child));
        self.bind(&item.ident, meaning, is_public(&item.vis));

        let parent = std::mem::replace(&mut self.module, child);
        let parent_directory = std::mem::replace(&mut self.directory, directory);
        match &item.content {
            Some((_, items)) => {
                for item in items {
                    self.visit_item(item);
                }
            }
            None => self.visit_file(&parse_file(&file)?),
        }
        (self.module, self.directory) = (parent, parent_directory);
        Ok(())
    }

    /// Visits a node that may carry `#[cfg(test)]`.
    fn with_attributes(&mut self, visit: impl FnOnce(&mut Self)) {
        let test_only = self.test_only;
        visit(self);
        self.test_only = test_only;
    }

    /// Visits a node whose local variables end with it.
    fn with_scope(&mut self, visit: impl FnOnce(&mut Self)) {
        let variables = self.variables.len();
        self.with_attributes(visit);
        self.variables.truncate(variables);
    }

    /// Visits the attributes, and tells whether the node is compiled outside tests.
    fn is_compiled(&mut self, attributes: &[syn::Attribute]) -> bool {
        for attribute in attributes {
            self.visit_attribute(attribute);
        }
        !self.test_only
    }
}

impl Visit<'_> for CrateVisitor {
    fn visit_item(&mut self, item: &Item) {
        self.with_scope(|this| {
            visit::visit_item(this, item);
            if !this.test_only {
                this.define(item);
            }
        });
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if self.is_compiled(&item.attrs)
            && let Err(error) = self.read_module(item)
        {
            self.error.get_or_insert(error);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if self.is_compiled(&item.attrs) && item.leading_colon.is_none() {
            self.read_use(&item.tree, Vec::new(), is_public(&item.vis));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if let (None, Some(first)) = (&path.leading_colon, path.segments.first()) {
            self.record(
                first.ident.span().start().line,
                tokens::segments(path),
                PathPosition::Code,
            );
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        for (line, segments) in tokens::paths(call.tokens.clone(), false) {
            self.record(line, segments, PathPosition::Code);
        }
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let Meta::List(list) = &attribute.meta else { return };
        if list.path.is_ident("cfg") {
            self.test_only |= requires_test(list);
        } else if !(list.path.is_ident("cfg_attr") && requires_test(list)) {
            // A lone word in an attribute is mostly an option, such as serde's `default`.
            for (line, segments) in tokens::paths(list.tokens.clone(), true) {
                if segments.len() > 1 {
                    self.record(line, segments, PathPosition::Code);
                }
            }
        }
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        if name.starts_with(char::is_uppercase) {
            self.record(pattern.ident.span().start().line, vec![name], PathPosition::Code);
        } else {
            self.variables.push(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    /// The value comes first: in `let plan = plan()`, the call is not to the variable.
    fn visit_local(&mut self, local: &syn::Local) {
        if self.is_compiled(&local.attrs) {
            if let Some(value) = &local.init {
                self.visit_local_init(value);
            }
            self.visit_pat(&local.pat);
        }
    }

    fn visit_expr_let(&mut self, condition: &syn::ExprLet) {
        self.visit_expr(&condition.expr);
        self.visit_pat(&condition.pat);
    }

    fn visit_expr_for_loop(&mut self, for_loop: &syn::ExprForLoop) {
        if self.is_compiled(&for_loop.attrs) {
            self.visit_expr(&for_loop.expr);
            self.visit_pat(&for_loop.pat);
            self.visit_block(&for_loop.body);
        }
    }

    fn visit_expr(&mut self, node: &syn::Expr) {
        use syn::Expr::{Closure, ForLoop, If, While};
        if matches!(node, Closure(_) | ForLoop(_) | If(_) | While(_)) {
            self.with_scope(|this| visit::visit_expr(this, node));
        } else {
            visit::visit_expr(self, node);
        }
    }

    fn visit_block(&mut self, node: &syn::Block) {
        self.with_scope(|this| visit::visit_block(this, node));
    }

    fn visit_arm(&mut self, node: &syn::Arm) {
        self.with_scope(|this| visit::visit_arm(this, node));
    }

    fn visit_impl_item(&mut self, node: &syn::ImplItem) {
        self.with_scope(|this| visit::visit_impl_item(this, node));
    }

    fn visit_trait_item(&mut self, node: &syn::TraitItem) {
        self.with_scope(|this| visit::visit_trait_item(this, node));
    }

    fn visit_stmt(&mut self, node: &syn::Stmt) {
        self.with_attributes(|this| visit::visit_stmt(this, node));
    }

    fn visit_field(&mut self, node: &syn::Field) {
        self.with_attributes(|this| visit::visit_field(this, node));
    }

    fn visit_field_value(&mut self, node: &syn::FieldValue) {
        self.with_attributes(|this| visit::visit_field_value(this, node));
    }

    fn visit_variant(&mut self, node: &syn::Variant) {
        self.with_attributes(|this| visit::visit_variant(this, node));
    }
}

fn is_public(visibility: &Visibility) -> bool {
    !matches!(visibility, Visibility::Inherited)
}

/// Whether the condition of this `cfg`, `cfg_attr` or `all` holds only in tests.
fn requires_test(list: &syn::MetaList) -> bool {
    let conditions = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    conditions.into_iter().flatten().any(|condition| match condition {
        Meta::Path(path) => path.is_ident("test"),
        Meta::List(inner) => inner.path.is_ident("all") && requires_test(&inner),
        Meta::NameValue(_) => false,
    })
}
