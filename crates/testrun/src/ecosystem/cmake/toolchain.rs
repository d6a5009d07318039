//! The files of C, C++ and CMake. The compilers' variables are in `common_toolchain.rs`, since other languages need them
//! too.

use crate::toolchain::{Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "cmake",
    extensions: "c cc cpp cxx h hh hpp hxx",
    package_files: "CMakeLists.txt",
    is_manifest: |path| is_named(path, "CMakeLists.txt conanfile.txt conanfile.py vcpkg.json"),
    variables: "CMAKE_GENERATOR",
    path_variables: "CMAKE_TOOLCHAIN_FILE",
    pinned_variables: "ASAN_OPTIONS UBSAN_OPTIONS",
    ..Toolchain::EMPTY
};
