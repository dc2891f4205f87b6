use std::fs;

use tempfile::TempDir;

use super::{module_circles, packages};

fn write_tree(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    directory
}

/// The circles of a crate in one file, each as the names of its modules.
fn circles(source: &str) -> Vec<String> {
    let directory = write_tree(&[("lib.rs", source)]);
    let circles = module_circles(&directory.path().join("lib.rs")).unwrap();
    circles.iter().map(|circle| circle.nodes.join(" ").replace("crate::", "")).collect()
}

/// The circles of a crate where `a` imports `b`, and `b` holds `code`.
fn circles_with_b(code: &str) -> Vec<String> {
    circles(&format!(
        "mod a {{ use crate::b::B; pub struct A; pub trait T {{}} pub fn f() {{}} }}
         mod b {{ pub struct B; {code} }}"
    ))
}

#[test]
fn a_circle_is_reported_with_one_line_for_each_edge() {
    let directory = write_tree(&[
        ("lib.rs", "mod a; mod b;"),
        ("a.rs", "mod inner; pub struct A;"),
        ("a/inner.rs", "\nuse crate::b::{\n    B,\n};"),
        ("b/mod.rs", "pub struct B(super::a::A);\nfn f(_: super::a::A) {}"),
    ]);
    let circles = module_circles(&directory.path().join("lib.rs")).unwrap();
    let [circle] = &circles[..] else { panic!("{} circles", circles.len()) };
    assert_eq!(
        circle.to_string().replace(directory.path().to_str().unwrap(), ""),
        "Import circle: crate::a -> crate::b -> crate::a\n  \
         /a/inner.rs:3: crate::b::B\n  /b/mod.rs:1: super::a::A\n"
    );
}

#[test]
fn every_way_to_write_a_path_is_an_import() {
    for code in [
        "use crate::a::A;",
        "use super::a::{T as _};",
        "use crate::a::*;",
        "use crate::a::{self as other}; fn g() { other::f() }",
        "fn g() { use crate::a::f; }",
        "fn g() { crate::a::f() }",
        "fn g() -> Vec<self::super::a::A> {}",
        "fn g() { crate::a::A::new() }",
        "impl crate::a::A {}",
        "impl crate::a::T for B {}",
        "fn g() { println!(\"{}\", [crate::a::f()]) }",
        "fn g() { vec![B { field: crate::a::f(), ..x }] }",
        "macro_rules! m { () => { $crate::a::f() } }",
        "#[serde(default = \"crate::a::f\")] struct C;",
        "use crate::a::DefinedByAMacro;",
        "pub use crate::a::f; fn g() { let f = f(); }",
        "pub use crate::a::f; fn g() { h(|f| f); f() }",
        "#[cfg(not(test))] use crate::a::A;",
        "#[cfg(test)] fn t() {} fn g() { #[cfg(test)] t(); crate::a::f() }",
    ] {
        assert_eq!(circles_with_b(code), ["a b"], "{code}");
    }
}

#[test]
fn re_exports_tests_and_lookalikes_are_not_imports() {
    for code in [
        "pub use crate::a::A;",
        "pub(crate) use crate::a::*;",
        "#[cfg(test)] use crate::a::A;",
        "#[cfg(test)] mod tests;",
        "#[cfg(all(unix, test))] mod tests { use crate::a::A; }",
        "impl B { #[cfg(test)] fn g() { crate::a::f() } }",
        "#[cfg_attr(test, derive(crate::a::T))] struct C;",
        "/// See [`crate::a::A`].\nfn g() { println!(\"crate::a::f\") }",
        "use other::a::A; fn g() { ::a::f(); m!(other::a::f) }",
        "pub use crate::a::f; fn g(f: u8) { h(f); m!(f) }",
        "pub use crate::a::f; fn g() { m!(x.f(), C { f: 1 }); f::of_another_crate() }",
    ] {
        assert_eq!(circles_with_b(code), [""; 0], "{code}");
    }
}

#[test]
fn an_import_through_a_re_export_is_one_of_the_defining_module() {
    for re_export in ["pub use a::A;", "pub use a::*;", "pub use c::*;", "use c::A;"] {
        let source = format!(
            "{re_export}
             mod a {{ use crate::b::B; pub struct A; }}
             mod b {{ use crate::A; pub struct B; }}
             mod c {{ pub use crate::a::*; }}"
        );
        assert_eq!(circles(&source), ["a b"], "{re_export}");
    }
}

#[test]
fn an_exported_macro_belongs_to_the_module_that_defines_it() {
    let source = "mod a { use crate::b::B; #[macro_export] macro_rules! m { () => {} } }
                  mod b { pub struct B; fn f() { crate::m!() } }";
    assert_eq!(circles(source), ["a b"]);
    let source = "mod a { use crate::b::B; macro_rules! m { () => {} } pub(crate) use m; }
                  mod b { pub struct B; use crate::a::m; }";
    assert_eq!(circles(source), ["a b"]);
}

#[test]
fn a_child_may_import_its_parent_only_if_the_parent_does_not_use_it() {
    let parent = |code: &str| {
        circles(&format!(
            "mod p {{ pub struct P; mod child {{ pub fn f(_: super::P) {{}} }} {code} }}"
        ))
    };
    assert_eq!(parent("pub use child::f;"), [""; 0]);
    assert_eq!(parent("fn g() { child::f() }"), ["p (its own file) p::child"]);
    assert_eq!(parent("pub use child::f; fn g() { f() }"), ["p (its own file) p::child"]);
}

#[test]
fn a_child_may_import_a_sibling_through_the_parent_that_uses_both() {
    let source = "pub use leaf::Shared; pub fn run() { user::f(Shared) }
                  mod leaf { pub struct Shared; pub fn run() {} }
                  mod user { use super::Shared; pub fn f(_: Shared) {} }";
    assert_eq!(circles(source), [""; 0]);
}

#[test]
fn a_function_is_told_from_a_module_of_the_same_name() {
    let user = |code: &str| {
        circles(&format!(
            "pub fn plan() {{ user::f() }} mod plan {{ pub struct P; }}
             mod user {{ use crate::plan; pub fn f() {{ {code} }} }}"
        ))
    };
    assert_eq!(user("plan::P"), [""; 0]);
    assert_eq!(user("plan()"), ["crate (its own file) user"]);
}

#[test]
fn a_circle_of_three_is_found_and_a_diamond_is_none() {
    let with_c = |code: &str| {
        circles(&format!(
            "mod a {{ use crate::b::B; use crate::c::C; pub struct A; }}
             mod b {{ use crate::c::C; use crate::d::D; pub struct B; }}
             mod c {{ use crate::d::D; pub struct C; }}
             mod d {{ pub struct D; {code} }}"
        ))
    };
    assert_eq!(with_c(""), [""; 0]);
    assert_eq!(with_c("use crate::a::A;")[0], "a b d");
}

#[test]
fn a_child_stands_for_its_whole_subtree() {
    let source = "mod a { pub mod x { use crate::b::B; } pub mod y { pub struct Y; } }
                  mod b { use crate::a::y::Y; pub struct B; }";
    assert_eq!(circles(source), ["a b"]);
}

#[test]
fn globs_may_import_each_other_and_bring_in_nothing_private() {
    let source = "pub use a::*; pub use b::*;
                  mod a { pub use crate::*; use crate::c::C; fn f() {} }
                  mod b { pub use crate::*; pub fn f() {} }
                  mod c { pub struct C; use crate::f; }";
    assert_eq!(circles(source), [""; 0]);
}

#[test]
fn a_file_that_does_not_parse_is_an_error() {
    let directory = write_tree(&[("lib.rs", "mod a;"), ("a.rs", "\nstruct 1;")]);
    let error = module_circles(&directory.path().join("lib.rs")).err().unwrap();
    assert!(error.to_string().contains("a.rs:2: "), "{error}");
}

#[test]
fn a_dev_dependency_can_close_a_circle_between_crates() {
    let directory = write_tree(&[
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b', 'c']"),
        ("a/Cargo.toml", "[package]\nname = 'a'\n[dependencies]\nb.path = '../b'"),
        ("b/Cargo.toml", "[package]\nname = 'b'\n\n[dev-dependencies]\na = { path = '../a' }"),
        ("c/Cargo.toml", "[package]\nname = 'c'\n[dependencies]\na.path = '../a'"),
        ("a/src/lib.rs", ""),
        ("b/src/lib.rs", ""),
        ("c/src/lib.rs", ""),
    ]);
    let root = directory.path().canonicalize().unwrap();
    let report = |name| {
        let circles = packages::circles(&packages::select(&[root.join(name)]).unwrap()).unwrap();
        let text: String = circles.iter().map(ToString::to_string).collect();
        text.replace(root.to_str().unwrap(), "")
    };
    assert_eq!(
        report("a"),
        "Import circle: a -> b -> a\n  /a/Cargo.toml:4: b\n  /b/Cargo.toml:5: a\n"
    );
    assert_eq!(report("c"), "");
}
