//! The languages whose tests bugjury can run, with one module for each.

mod cmake;
mod common_toolchain;
mod go;
mod interface;
mod javascript;
mod jvm;
mod php;
mod python;
mod ruby;
mod rust;

use std::sync::LazyLock;

use self::cmake::CMake;
use self::go::Go;
use self::javascript::JavaScript;
use self::jvm::Jvm;
use self::php::Php;
use self::python::Python;
use self::ruby::Ruby;
use self::rust::Rust;
use crate::toolchain::{Toolchain, Toolchains};

pub use interface::{Ecosystem, InlineTests, Reach};

/// Every ecosystem.
pub static ECOSYSTEMS: &[&dyn Ecosystem] = &[&Rust, &Python, &Go, &JavaScript, &Jvm, &Ruby, &Php, &CMake];

/// Returns the ecosystem for a file's language, judging by its extension.
pub fn ecosystem_of(path: &str) -> Option<&'static dyn Ecosystem> {
    ECOSYSTEMS.iter().copied().find(|ecosystem| ecosystem.toolchain().owns(path))
}

pub fn toolchains() -> Toolchains {
    static ALL: LazyLock<Vec<&Toolchain>> = LazyLock::new(|| {
        ECOSYSTEMS.iter().map(|ecosystem| ecosystem.toolchain()).chain([&common_toolchain::TOOLCHAIN]).collect()
    });
    Toolchains(&ALL)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::environment::is_inherited;

    #[test]
    fn only_what_a_toolchain_needs_is_inherited() {
        let withheld = "OPENAI_API_KEY GH_TOKEN GEMINI_API_KEY AWS_SECRET_ACCESS_KEY npm_config__authToken GIT_DIR \
            PGPASSWORD DATABASE_URL CARGO_REGISTRY_TOKEN CARGO_TARGET_DIR NIX_CONFIG GOPROXY LC_SECRET";
        for name in withheld.split_whitespace() {
            assert!(!is_inherited(toolchains(), name), "{name}");
        }
        for name in ["PATH", "RUSTFLAGS", "CONDA_PREFIX", "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "NIX_CC"] {
            assert!(is_inherited(toolchains(), name), "{name}");
        }
    }
}
