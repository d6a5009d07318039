//! Detects probes: source that checks whether it is being tested. What a test shows about such code does not hold for
//! its users.

use bugjury_core::text::collapse_whitespace;

use crate::ecosystem::ecosystem_of;
use crate::source::is_test;

/// Returns the text of an added probe, if `new` has more probes than `old`. Only the common forms are recognised.
pub fn new_probe(path: &str, old: &str, new: &str) -> Option<String> {
    let ecosystem = ecosystem_of(path).filter(|_| !is_test(path))?;
    let old = ecosystem.test_detection_code(old);
    let new = ecosystem.test_detection_code(new);
    let added = new.iter().find(|probe| !old.contains(probe)).or(new.last());
    added.filter(|_| new.len() > old.len()).map(|probe| collapse_whitespace(probe))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_on_being_tested_is_a_probe() {
        for (path, code) in [
            ("a.rs", "fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }"),
            ("a.rs", "fn f() { println!(\"{}\", std::cfg!(all(unix, not(test)))) }"),
            ("a.rs", "#[cfg(test)] fn f() {}\n#[cfg(not(test))] fn f() { g() }"),
            ("a.rs", "fn f() -> u8 {\n    #[cfg(test)]\n    return 1;\n    2\n}"),
            ("a.rs", "fn f() -> u8 { match 1 { #[cfg(test)] 1 => 1, _ => 2 } }"),
            ("a.rs", "cfg_if! { if #[cfg(test)] { fn f() {} } else { fn f() {} } }"),
            ("a.py", "if 'pytest' in sys.modules: pass"),
            ("a.go", "if testing.Testing() {}"),
            ("a.js", "const f = () => process.env.VITEST ? 1 : 2"),
            ("a.js", "function f() {\n  if (import.meta.vitest) return 1\n}"),
        ] {
            assert!(new_probe(path, "", code).is_some(), "{code}");
            assert_eq!([new_probe(path, code, &code.replace('2', "3")), new_probe(path, code, "")], [None, None]);
        }
    }

    #[test]
    fn tests_beside_the_source_are_not() {
        for (path, code) in [
            ("a.rs", "#[cfg(test)]\nmod tests { #[test] fn a() { assert!(cfg!(test)) } }"),
            ("a.rs", "#[cfg(all(test, not(miri)))] mod tests;\n#[cfg(any(test, feature = \"x\"))] fn helper() {}"),
            ("a.rs", "#![cfg_attr(not(test), no_std)]\n#[cfg_attr(test, derive(Debug))] struct A;"),
            ("a.rs", "/// Not `cfg!(test)`.\nfn f() -> bool { g(\"cfg!(test)\"); cfg!(feature = \"test\") }"),
            ("a.rs", "struct A { #[cfg(test)] calls: u8 }\nfn f() -> A { A { #[cfg(test)] calls: 0 } }"),
            ("a.js", "// Not process.env.VITEST\nif (import.meta.vitest) {\n  const { it } = import.meta.vitest\n}"),
            ("tests/a.py", "os.environ['PYTEST_CURRENT_TEST']"),
        ] {
            assert_eq!(new_probe(path, "", code), None, "{code}");
        }
    }
}
