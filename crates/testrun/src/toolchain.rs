//! What the sandbox and the checkout must know of a language's toolchain, as data.
//!
//! Each ecosystem fills in one `Toolchain`. A field that is a string holds a list of words, with white space between.

use std::path::{Path, PathBuf};

use bugjury_core::error::Result;
use bugjury_core::files;
use bugjury_core::git::{FileContents, Texts, Tree};
use bugjury_core::paths::{extension, file_name};

/// Pairs of a variable's name and its value, or a folder.
type Pairs = &'static [(&'static str, &'static str)];

/// Copies a shared path of the user's project into a checkout. It returns `None` for a path that it does not know.
type SharedCopier = fn(&SharedPath) -> Option<Result<()>>;

/// A dependency that is to be put into a checkout.
pub struct SharedPath<'a> {
    /// Where it is in the user's project.
    pub source: &'a Path,
    pub target: &'a Path,
    /// The path at which commands see `target`.
    pub seen_at: &'a Path,
}

/// A folder outside the project in which its package manager keeps dependencies.
pub struct OutsideFolder {
    /// The folder of the tree that it serves.
    pub project: String,
    pub path: PathBuf,
}

pub struct Toolchain {
    /// The interpreter or the tool whose path tells a user which installation ran the tests.
    pub program: &'static str,
    /// The extensions of its source files.
    pub extensions: &'static str,
    /// The names of the files that mark the top of a package.
    pub package_files: &'static str,
    /// The names of other files on which all of a package depends.
    pub build_scripts: &'static str,
    /// Whether a file says what a project depends on. Lock files count.
    pub is_manifest: fn(&str) -> bool,
    /// The path endings of ignored folders that hold dependencies, which are shared with the checkout.
    pub dependency_folders: &'static str,
    /// Whether an ignored file is one that tests need, so that it is shared too.
    pub is_shared_file: fn(&Tree, &str) -> bool,
    /// Copies what cannot be shared by a link, because a tool writes to it or finds the project from its real path.
    pub copy_shared: SharedCopier,
    /// Finds the dependencies that the user has installed for this tree outside the project. It is given the user's
    /// home folder.
    pub outside_folders: fn(&Tree, &Path) -> Vec<OutsideFolder>,

    /// The user's variables that tests get.
    pub variables: &'static str,
    /// Inherited variables that say where a toolchain or a library is. The paths in them are made readable too.
    pub path_variables: &'static str,
    /// Inherited variables that can decide which tests run and how they end. A bug pins their values.
    pub pinned_variables: &'static str,
    /// Inherited variables, given as pairs of a name's prefix and suffix.
    pub variable_families: Pairs,
    /// Variables that name a folder, each with the only subfolder of it that is made readable.
    pub variable_subfolders: Pairs,
    /// Variables that every command gets, with their values.
    pub fixed_values: Pairs,
    /// Variables that say where to keep build caches, with a folder below the checkout's own cache.
    pub build_caches: Pairs,

    /// A folder with one of these paths in it is an installation of the toolchain.
    pub installation_marks: &'static str,
    /// The paths below the home folder in which the toolchain looks by default.
    pub home_folders: &'static str,
    /// Finds whatever a fixed path cannot name. It is given the user's home folder.
    pub locate: fn(&Path) -> LocatedFiles,

    /// The files below the home folder that may hold a registry's credentials.
    pub registry_files: &'static str,
    /// The system-wide files that may hold a registry's credentials.
    pub system_registry_files: &'static str,
    /// The path endings that identify a file with a registry's credentials, wherever it lies.
    pub registry_file_endings: &'static str,
    /// How the names of the package managers' variables start, in upper case.
    pub registry_variables: &'static str,
    /// Variables that say where a fetch keeps its downloads, with a folder below the checkout's own downloads.
    pub download_caches: Pairs,
    /// Variables that a fetch gets, with their values.
    pub fetch_values: Pairs,
    /// Variables that keep a fetch from running the packages' install and build scripts.
    pub no_script_values: Pairs,
}

/// The files of a toolchain that were found on this machine. In each pair, the first path is relative to a command's
/// home folder.
#[derive(Default)]
pub struct LocatedFiles {
    /// Folders that every command may read.
    pub home_folders: Vec<(PathBuf, PathBuf)>,
    /// Files that only a trusted fetch may read.
    pub registry_files: Vec<(PathBuf, PathBuf)>,
    /// Settings with their credentials taken out, for every other command.
    pub harmless_settings: Vec<(PathBuf, String)>,
    /// Folders that must never be allowed as a whole.
    pub private_folders: Vec<PathBuf>,
}

impl SharedPath<'_> {
    pub fn is_named(&self, names: &str) -> bool {
        self.source.file_name().is_some_and(|name| is_named(&name.to_string_lossy(), names))
    }

    pub fn copy_file(&self) -> Result<()> {
        files::replace(self.target, FileContents::read(self.source)?.unwrap_or_default().bytes)
    }
}

impl Toolchain {
    /// The values of the fields that a toolchain leaves out.
    pub const EMPTY: Self = Self {
        program: "",
        extensions: "",
        package_files: "",
        build_scripts: "",
        dependency_folders: "",
        variables: "",
        path_variables: "",
        pinned_variables: "",
        installation_marks: "",
        home_folders: "",
        registry_files: "",
        system_registry_files: "",
        registry_file_endings: "",
        registry_variables: "",
        variable_families: &[],
        variable_subfolders: &[],
        fixed_values: &[],
        build_caches: &[],
        download_caches: &[],
        fetch_values: &[],
        no_script_values: &[],
        is_manifest: |_| false,
        is_shared_file: |_, _| false,
        copy_shared: |_| None,
        outside_folders: |_, _| Vec::new(),
        locate: |_| LocatedFiles::default(),
    };

    /// Whether a file is written in this toolchain's language.
    pub fn owns(&self, path: &str) -> bool {
        has_word(self.extensions, extension(path))
    }

    /// The files among `texts` that are written in this toolchain's language, each with its text.
    pub fn files_in<'a>(&'a self, texts: &'a Texts) -> impl Iterator<Item = (&'a str, &'a str)> {
        texts.iter().filter(|(path, _)| self.owns(path)).map(|(path, text)| (path.as_str(), &**text))
    }
}

/// Whether a file has one of the names, which have white space between them.
pub fn is_named(path: &str, names: &str) -> bool {
    has_word(names, file_name(path))
}

/// This is asked of every path of a tree, so the list is split only if it may hold the word.
fn has_word(list: &str, word: &str) -> bool {
    list.contains(word) && list.split_ascii_whitespace().any(|known| known == word)
}

/// All toolchains together. Every command gets what any of them needs, since a test may start any language's tools.
#[derive(Clone, Copy)]
pub struct Toolchains(pub &'static [&'static Toolchain]);

impl Toolchains {
    /// Returns the words of one field, from every toolchain.
    pub fn words(self, field: fn(&Toolchain) -> &'static str) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(move |toolchain| field(toolchain).split_ascii_whitespace())
    }

    /// Whether any toolchain lists `word` in this field.
    pub fn has(self, field: fn(&Toolchain) -> &'static str, word: &str) -> bool {
        self.0.iter().any(|toolchain| has_word(field(toolchain), word))
    }

    /// Returns the pairs of one field, from every toolchain.
    pub fn pairs(self, field: fn(&Toolchain) -> Pairs) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.iter().flat_map(move |toolchain| field(toolchain).iter().copied())
    }

    pub fn is_manifest(self, path: &str) -> bool {
        self.0.iter().any(|toolchain| (toolchain.is_manifest)(path))
    }

    pub fn locate(self, home: &Path) -> LocatedFiles {
        let in_home = |name: &str| (PathBuf::from(name), home.join(name));
        let mut all = LocatedFiles {
            home_folders: self.words(|toolchain| toolchain.home_folders).map(in_home).collect(),
            registry_files: self.words(|toolchain| toolchain.registry_files).map(in_home).collect(),
            ..LocatedFiles::default()
        };
        for located in self.0.iter().map(|toolchain| (toolchain.locate)(home)) {
            all.home_folders.extend(located.home_folders);
            all.registry_files.extend(located.registry_files);
            all.harmless_settings.extend(located.harmless_settings);
            all.private_folders.extend(located.private_folders);
        }
        all.home_folders.retain(|(_, path)| path.exists());
        all.registry_files.retain(|(_, path)| path.is_file());
        all
    }
}
