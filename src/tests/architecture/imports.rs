//! Builds the file-level import graph of a crate, with re-exports resolved to the defining file.
//!
//! `#[cfg(test)]` items are ignored. Method calls are not resolved, so the graph is complete only
//! where inherent impls are in the file of their type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::regex;
use syn::visit::{self, Visit};
use syn::{Item, Meta, UseTree, Visibility};

/// The segments of a Rust path. A module's path starts with `crate`.
type Segments = Vec<String>;

/// Stops the resolution of globs that import each other.
const MAX_RESOLUTION_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    /// A private `use`, or a path in code.
    Import,
    ReExport,
    /// An `impl Type` block, with `Type` defined in the target file.
    InherentImpl,
}

/// A reference from file `source` to `item` in file `target`. Both are relative to the source root.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub source: String,
    pub target: String,
    pub item: String,
    pub kind: EdgeKind,
}

#[derive(Default)]
struct Module {
    file: String,
    definitions: BTreeSet<String>,
    /// Each name that a `use` binds, with its path.
    aliases: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    references: BTreeSet<(Segments, EdgeKind)>,
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, kind: EdgeKind) {
        let append = |ident: &syn::Ident| -> Segments {
            prefix.iter().cloned().chain((ident != "self").then(|| ident.to_string())).collect()
        };
        let (path, alias) = match tree {
            UseTree::Path(path) => return self.add_use(&append(&path.ident), &path.tree, kind),
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(prefix, tree, kind));
            }
            UseTree::Name(name) => (append(&name.ident), None),
            UseTree::Rename(rename) => (append(&rename.ident), Some(rename.rename.to_string())),
        };
        self.aliases.push((alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone()));
        self.references.insert((path, kind));
    }
}

fn list_segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_private = matches!(item.vis, Visibility::Inherited);
        let kind = if is_private { EdgeKind::Import } else { EdgeKind::ReExport };
        self.add_use(&[], &item.tree, kind);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(self_type)) = (&item.trait_, &*item.self_ty) {
            self.references.insert((list_segments(&self_type.path), EdgeKind::InherentImpl));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.references.insert((list_segments(path), EdgeKind::Import));
        visit::visit_path(self, path);
    }

    /// `syn` does not parse macro arguments, so their paths are matched as text.
    fn visit_macro(&mut self, invocation: &syn::Macro) {
        let tokens = invocation.tokens.to_string().replace(" ::", "::").replace(":: ", "::");
        // String literals and field accesses are consumed without a capture.
        for found in regex!(r#""(?:[^"\\]|\\.)*"|\. ?\w+|(\w+(?:::\w+)*)"#).captures_iter(&tokens) {
            if let Some(path) = found.get(1) {
                let segments = path.as_str().split("::").map(String::from).collect();
                self.references.insert((segments, EdgeKind::Import));
            }
        }
        visit::visit_macro(self, invocation);
    }
}

/// Returns the name that `item` defines, if any, and its attributes.
fn get_name_and_attributes(item: &Item) -> (Option<&syn::Ident>, &[syn::Attribute]) {
    match item {
        Item::Const(item) => (Some(&item.ident), &item.attrs),
        Item::Enum(item) => (Some(&item.ident), &item.attrs),
        Item::Fn(item) => (Some(&item.sig.ident), &item.attrs),
        Item::Macro(item) => (item.ident.as_ref(), &item.attrs),
        Item::Static(item) => (Some(&item.ident), &item.attrs),
        Item::Struct(item) => (Some(&item.ident), &item.attrs),
        Item::Trait(item) => (Some(&item.ident), &item.attrs),
        Item::Type(item) => (Some(&item.ident), &item.attrs),
        Item::Union(item) => (Some(&item.ident), &item.attrs),
        Item::Impl(item) => (None, &item.attrs),
        Item::Mod(item) => (None, &item.attrs),
        Item::Use(item) => (None, &item.attrs),
        _ => (None, &[]),
    }
}

fn is_cfg_test(attribute: &syn::Attribute) -> bool {
    matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

enum Resolution {
    Module(Segments),
    Item { file: String, name: String },
}

#[derive(Default)]
struct ModuleTree(BTreeMap<Segments, Module>);

impl ModuleTree {
    fn add_file(&mut self, root: &Path, path: &[String], file: &str) {
        let text = std::fs::read_to_string(root.join(file)).unwrap();
        self.add_items(root, path, file, &syn::parse_file(&text).unwrap().items);
    }

    fn add_items(&mut self, root: &Path, path: &[String], file: &str, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            let (name, attributes) = get_name_and_attributes(item);
            if attributes.iter().any(is_cfg_test) {
                continue;
            }
            module.definitions.extend(name.map(ToString::to_string));
            let Item::Mod(child) = item else {
                module.visit_item(item);
                continue;
            };
            let child_path = [path, &[child.ident.to_string()]].concat();
            if let Some((_, items)) = &child.content {
                self.add_items(root, &child_path, file, items);
            } else {
                let stem = child_path[1..].join("/");
                let suffix =
                    if root.join(&stem).join("mod.rs").exists() { "/mod.rs" } else { ".rs" };
                self.add_file(root, &child_path, &(stem + suffix));
            }
        }
        self.0.insert(path.to_vec(), module);
    }

    /// Resolves `path` in the module `scope`. Returns `None` for locals and for other crates.
    /// `is_prefix` is set if more segments follow, so that a module wins over a function of its name.
    fn resolve_path(
        &self,
        scope: &[String],
        path: &[String],
        is_prefix: bool,
        depth: usize,
    ) -> Option<Resolution> {
        let Some((name, rest)) = path.split_first() else {
            return Some(Resolution::Module(scope.to_vec()));
        };
        match self.resolve_name(scope, name, is_prefix || !rest.is_empty(), depth)? {
            Resolution::Module(module) => self.resolve_path(&module, rest, is_prefix, depth),
            item @ Resolution::Item { .. } => Some(item),
        }
    }

    fn resolve_name(
        &self,
        scope: &[String],
        name: &str,
        is_prefix: bool,
        depth: usize,
    ) -> Option<Resolution> {
        match name {
            _ if depth > MAX_RESOLUTION_DEPTH => return None,
            "crate" => return Some(Resolution::Module(scope[..1].to_vec())),
            "super" => return Some(Resolution::Module(scope[..scope.len() - 1].to_vec())),
            "self" => return Some(Resolution::Module(scope.to_vec())),
            _ => {}
        }
        let (module, child) = (self.0.get(scope)?, [scope, &[name.to_owned()]].concat());
        if is_prefix && self.0.contains_key(&child) {
            return Some(Resolution::Module(child));
        }
        let item = || Resolution::Item { file: module.file.clone(), name: name.to_owned() };
        if module.definitions.contains(name) {
            return Some(item());
        }
        let aliases = module.aliases.iter().filter(|(alias, _)| alias == name);
        let globs = module.globs.iter().map(|glob| [glob, &[name.to_owned()][..]].concat());
        let mut paths = aliases.map(|(_, path)| path.clone()).chain(globs);
        paths.find_map(|path| self.resolve_path(scope, &path, is_prefix, depth + 1))
    }

    /// Records each name that is imported from a module but has no visible definition there as
    /// defined by that module's macro invocations.
    fn add_macro_definitions(&mut self) {
        let mut definitions = Vec::new();
        for (scope, module) in &self.0 {
            for (_, path) in &module.aliases {
                if let Some((name, prefix @ [_, ..])) = path.split_last()
                    && let Some(Resolution::Module(parent)) =
                        self.resolve_path(scope, prefix, true, 0)
                    && self.resolve_name(&parent, name, true, 0).is_none()
                    && self.0[&parent].aliases.iter().all(|(alias, _)| alias != name)
                {
                    definitions.push((parent, name.clone()));
                }
            }
        }
        for (module, name) in definitions {
            self.0.get_mut(&module).unwrap().definitions.insert(name);
        }
    }
}

/// Returns the edges between the files of the crate whose `lib.rs` is in `root`.
pub fn collect_edges(root: &Path) -> BTreeSet<Edge> {
    let mut tree = ModuleTree::default();
    tree.add_file(root, &["crate".to_owned()], "lib.rs");
    tree.add_macro_definitions();
    let mut edges = BTreeSet::new();
    for (scope, module) in &tree.0 {
        for (path, kind) in &module.references {
            if let Some(Resolution::Item { file, name }) = tree.resolve_path(scope, path, false, 0)
                && file != module.file
            {
                edges.insert(Edge {
                    source: module.file.clone(),
                    target: file,
                    item: name,
                    kind: *kind,
                });
            }
        }
    }
    edges
}
