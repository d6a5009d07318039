//! Each package manager, for real: a right fix passes with what the user has installed, and in a fresh clone.
//!
//! The packages are files in the project, so that no registry is needed.

use crate::support::judging::Judged;
use crate::support::more_shops::toolchains;
use crate::support::shop::{NODE, PYTEST, Shop};

/// The test in the package `web` reaches the package `shop` through the workspace, and that uses an installed package.
const WORKSPACE: Shop = Shop {
    source: "shop/index.js",
    code: "require('round');\nexports.total = (a, b) =>\n  a - b;\n\nexports.double = (a) =>\n  a * 2;\n",
    others: &[
        ("package.json", r#"{"private": true, "workspaces": ["shop", "web"]}"#),
        ("shop/package.json", r#"{"name": "shop", "version": "1.0.0", "dependencies": {"round": "file:../round"}}"#),
        ("web/package.json", r#"{"name": "web", "version": "1.0.0", "dependencies": {"shop": "1.0.0"}}"#),
        (".gitignore", "node_modules\n.pnp.*\n.yarn\n"),
    ],
    test: [
        "web/NAME.test.js",
        "NAME",
        "const shop = require('shop');\n\nrequire('node:test')('NAME', () => {\n  require('assert').equal(shop.CALL, WANT);\n});\n",
    ],
    ..NODE
};

/// `script` is the package manager's own, below `node_modules`.
fn judges_a_workspace(name: &str, script: &str, settings: &[(&str, &str)]) {
    let mut judged = Judged::with_toolchains(&WORKSPACE);
    let project = &judged.project;
    std::fs::remove_file(project.root.with_file_name("node_modules")).unwrap();
    std::fs::create_dir(project.home.join("bin")).unwrap();
    std::os::unix::fs::symlink(toolchains().join("node_modules").join(script), project.home.join("bin").join(name))
        .unwrap();
    project.write("round/package.json", r#"{"name": "round", "version": "1.0.0"}"#);
    project.write("round/index.js", "");
    settings.iter().for_each(|(path, text)| project.write(path, text));
    let programs = project.home.join("bin");
    judged.project = judged.project.first_on_path(programs.to_str().unwrap());
    judged.project.shell(&format!("{name} install"));
    judged.project.commit("Install", &[]);
    judged.accepts_the_right_fix();
    judged.project.shell("git clean -dfxq && rm -rf ~/.cache ~/.local ~/.yarn");
    judged.accepts_the_right_fix();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn pnpm() {
    let workspace = "packages: [shop, web]\nlinkWorkspacePackages: true\n";
    judges_a_workspace("pnpm", "pnpm/pnpm", &[("pnpm-workspace.yaml", workspace)]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn yarn_1() {
    judges_a_workspace("yarn", "yarn-classic/bin/yarn.js", &[]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn yarn_4_with_plug_n_play() {
    judges_a_workspace("yarn", "yarn-berry/bin/yarn.js", &[]);
}

/// The interpreter on `PATH` has pytest, and lacks `rounding`, which stands for the project's own dependencies.
fn python_project(settings: &str) -> Judged<'static> {
    let judged = Judged::with_toolchains(&PYTEST);
    let project = &judged.project;
    project.write("../round/rounding.py", "");
    project.write("../round/rounding-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rounding\nVersion: 1\n");
    project
        .write("../round/rounding-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    project.write("../round/rounding-1.dist-info/RECORD", "");
    project.shell(&format!(
        "cp -R '{}/wheels' . && python3 -m zipfile -c wheels/rounding-1-py3-none-any.whl ../round/*",
        toolchains().display()
    ));
    project.write("src/shop/__init__.py", "import rounding\nfrom .cart import double, total\n");
    project.write(
        "pyproject.toml",
        format!("[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n{settings}"),
    );
    project.write(".gitignore", ".venv\n");
    judged
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn a_fresh_clone_of_a_uv_project() {
    let judged = python_project(
        "dependencies = ['rounding']\n[dependency-groups]\ntest = ['pytest']\n\
         [tool.uv]\nno-index = true\nfind-links = ['wheels']\nenvironments = [\"sys_platform == 'linux'\"]\n",
    );
    judged.project.shell("uv lock");
    judged.project.commit("Lock", &[]);
    judged.accepts_the_right_fix();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn poetry() {
    let judged = python_project("[tool.poetry]\npackage-mode = false\n");
    // Poetry would look for what pytest needs on Windows, so pytest is installed apart from the lock file.
    judged.project.shell("poetry add wheels/rounding* && poetry env info --path > ../environment");
    judged
        .project
        .shell(&format!("poetry run pip install -q --no-index -f '{}/wheels' pytest", toolchains().display()));
    judged.project.commit("Lock", &[]);
    assert!(judged.project.read("../environment").contains("home/.cache/pypoetry"));
    judged.accepts_the_right_fix();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn a_conda_environment_that_is_not_active() {
    let judged = python_project("");
    judged.project.write("environment.yml", "name: shop\n");
    judged.project.commit("Describe the environment", &[]);
    let environment = judged.project.home.join("conda/envs/shop");
    judged.project.shell(&format!(
        "mkdir -p ~/conda/envs ~/.conda && cp -a '{}/conda' '{1}' && echo '{1}' > ~/.conda/environments.txt \
         && '{1}/bin/python' -m pip install -q --no-index -f wheels pytest rounding",
        toolchains().display(),
        environment.display()
    ));
    judged.accepts_the_right_fix();
}
