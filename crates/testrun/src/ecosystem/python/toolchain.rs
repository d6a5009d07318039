//! Where Python and its package managers keep things, and the variables that they read.

use bugjury_core::git::Tree;
use bugjury_core::paths::{join_path, parent_folder};

use super::environments;
use crate::toolchain::{Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "python3",
    extensions: "py",
    package_files: "pyproject.toml setup.py setup.cfg",
    is_manifest,
    dependency_folders: "__pypackages__",
    is_shared_file: is_generated,
    outside_folders: environments::outside_folders,
    variables: "CONDA_DEFAULT_ENV PYENV_VERSION PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING \
        PYTHONNOUSERSITE PYTHONUTF8 PYTHONUSERBASE",
    path_variables: "VIRTUAL_ENV CONDA_PREFIX CONDA_BUILD_SYSROOT PYENV_ROOT PYTHONHOME PYTHONPATH",
    pinned_variables: "DJANGO_SETTINGS_MODULE PYTEST_ADDOPTS PYTHONWARNINGS",
    variable_subfolders: &[("PYTHONUSERBASE", "lib")],
    installation_marks: "pyvenv.cfg conda-meta",
    home_folders: ".local/lib .local/share/uv/python",
    registry_files: ".config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/pypoetry/auth.toml \
        .config/pypoetry/config.toml .condarc",
    system_registry_files: "/etc/pip.conf /etc/uv/uv.toml",
    registry_file_endings: "pip.conf .pypirc .condarc .mambarc auth.toml",
    registry_variables: "PIP_ UV_INDEX UV_DEFAULT_INDEX UV_EXTRA_INDEX UV_NATIVE_TLS POETRY_HTTP_BASIC_",
    download_caches: &[("UV_PYTHON_INSTALL_DIR", "uv-python")],
    fetch_values: &[("POETRY_VIRTUALENVS_IN_PROJECT", "true"), ("POETRY_KEYRING_ENABLED", "false")],
    no_script_values: &[("PIP_ONLY_BINARY", ":all:"), ("UV_NO_BUILD", "1"), ("POETRY_INSTALLER_ONLY_BINARY", ":all:")],
    ..Toolchain::EMPTY
};

fn is_manifest(path: &str) -> bool {
    is_named(path, "pyproject.toml setup.py setup.cfg poetry.lock uv.lock Pipfile Pipfile.lock environment.yml")
        || (path.contains("requirements") && path.ends_with(".txt"))
}

/// Whether a build put the file into a package, as it does with the version and the compiled parts.
fn is_generated(tree: &Tree, path: &str) -> bool {
    [".so", ".pyd", "version.py", "_pb2.py", "_pb2_grpc.py"].iter().any(|end| path.ends_with(end))
        && tree.has(&join_path(parent_folder(path), "__init__.py"))
}
