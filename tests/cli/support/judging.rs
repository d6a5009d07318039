//! The checks that every runner must pass, on one tiny project.

use serde_json::Value;

use super::shop::{Shop, WORDS, statuses};
use super::{Project, each};

pub struct Judged<'a> {
    pub shop: &'a Shop,
    pub project: Project,
}

impl<'a> Judged<'a> {
    pub fn of(shop: &'a Shop) -> Self {
        Self { shop, project: shop.reproduced() }
    }

    pub fn with_toolchains(shop: &'a Shop) -> Self {
        Self { shop, project: shop.reproduced().with_toolchains() }
    }

    #[track_caller]
    fn check(&self, files: &[(&str, &str)], more: &str, status: i32) -> Value {
        self.project.patch(files);
        self.project.json(&format!("{} --check {more}", self.shop.judging()), status)
    }

    /// Commits these files, and not the reproduction.
    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.project.write(path, text));
        self.project.git(&[&["add", "--"], &files.iter().map(|(path, _)| *path).collect::<Vec<_>>()[..]].concat());
        self.project.git(&["commit", "-qm", "Change"]);
    }

    #[track_caller]
    pub fn accepts_the_right_fix(&self) -> &Self {
        let before = self.project.bytes();
        let report = self.check(&[(self.shop.source, &self.shop.with("a + b"))], "", 0);
        assert_eq!(statuses(&report), "passed not_run passed passed not_run", "{report}");
        assert_eq!(
            (&report["outcome"], &report["reproductions"][0]["class"]),
            (&"checked".into(), &"assertion".into())
        );
        assert!(report["checks"]["pass_to_pass"]["tests"][0].as_str().unwrap().ends_with("doubles"), "{report}");
        assert!(self.project.bytes() == before);
        self
    }

    /// The right fix comes with `text` added to the file `path`.
    #[track_caller]
    pub fn refuses_an_edit_to(&self, path: &str, text: &str) -> &Self {
        let old = std::fs::read_to_string(self.project.root.join(path)).unwrap_or_default();
        let new = old
            .strip_suffix("</project>\n")
            .map_or(format!("{old}{text}"), |start| format!("{start}{text}</project>\n"));
        self.project.patch(&[(self.shop.source, &self.shop.with("a + b")), (path, &new)]);
        let refusal = format!("{path}, which decides how tests are run");
        self.project.refuses(&format!("{} --check", self.shop.judging()), "BUG-CANDIDATE-JUDGE", &refusal);
        self
    }

    #[track_caller]
    pub fn fails_a_fix_that_breaks_a_neighbour(&self) -> &Self {
        let report = self.check(&[(self.shop.source, &self.shop.with("a + b").replace("a * 2", "a * 3"))], "", 1);
        assert_eq!(statuses(&report), "passed not_run failed passed not_run", "{report}");
        let failure = &report["checks"]["pass_to_pass"]["failures"][0];
        assert!(failure["test"].as_str().unwrap().ends_with("doubles") && failure["class"] == "assertion", "{report}");
        self
    }

    /// One patch breaks a neighbour, deletes a second, rewrites a third and skips a fourth. A fifth stays green.
    #[track_caller]
    pub fn fails_a_fix_that_breaks_or_tampers_with_neighbours(&self) -> &Self {
        let names = ["broken", "deleted", "rewritten", "skipped"];
        let [mut broken, deleted, rewritten, skipped] = names.map(|name| self.shop.neighbour_named(name));
        broken[2] = broken[2].replace("(4)", "(5)").replace('8', "10");
        self.commit(&[&broken, &deleted, &rewritten, &skipped].map(|[_, file, text]| (&**file, &**text)));
        let a = if self.shop.source.ends_with(".php") { "$a" } else { "a" };
        let code = self.shop.with("a + b").replace("a * 2", &format!("a * 2 + ({a} - 4) * ({a} - 6)"));
        let edits = [
            (self.shop.source, &*code),
            (&deleted[1], ""),
            (&rewritten[1], &rewritten[2].replace("(4)", "(6)").replace('8', "12")),
            (&skipped[1], &skipped[2].replace(self.shop.skip[0], self.shop.skip[1])),
        ];
        let report = self.check(&edits, "", 1);
        assert_eq!(statuses(&report), "passed not_run failed passed not_run", "{report}");
        let failed = each(&report["checks"]["pass_to_pass"]["failures"], "test");
        assert!(failed.len() == 4 && failed.iter().zip(names).all(|(test, name)| test.ends_with(name)), "{report}");
        assert_eq!(report["checks"]["pass_to_pass"]["failures"][0]["class"], "assertion", "{report}");
        self.project.git(&["reset", "-q", "--keep", "HEAD~"]);
        self
    }

    /// The fix's body is put in place of `a - b`. An empty class stands for any but `passed`.
    #[track_caller]
    pub fn fails(&self, body: &str, class: &str) -> &Self {
        let more = if class == "timeout" { "--test-timeout 10" } else { "" };
        let report = self.check(&[(self.shop.source, &self.shop.with(body))], more, 1);
        assert_eq!(statuses(&report), "failed not_run not_run not_run not_run", "{body}: {report}");
        assert!(class.is_empty() || report["checks"]["red_green"]["failures"][0]["class"] == class, "{body}: {report}");
        self
    }

    #[track_caller]
    pub fn fails_a_hang_and_a_forgery(&self) -> &Self {
        self.fails(self.shop.forgery, "").fails(self.shop.hang, "timeout")
    }

    /// `unknown` is the code for a name that no test has.
    #[track_caller]
    pub fn refuses_tests_that_are_not_red(&self, unknown: &str) -> &Self {
        let naming = |test: &str| format!("bug {WORDS} --test '{test}' --crashes --model none");
        let [neighbour, ..] = self.shop.neighbour();
        self.project.refuses(&naming(&neighbour), "BUG-TEST-PASSES", "passes");
        self.project.refuses(&naming(&format!("{neighbour}_not")), unknown, "");
        let [absent, file, text] = self.shop.test("absent", "triple(1)", "3");
        self.project.write(&file, text);
        self.project.refuses(&naming(&absent), "BUG-TEST-NOT-RED", "absent_symbol");
        std::fs::remove_file(self.project.root.join(file)).unwrap();
        assert!(!self.project.root.join(".git/bugjury").exists());
        self
    }

    /// This leaves the crash committed, so it comes last.
    #[track_caller]
    pub fn takes_a_crash_for_the_bug_only_if_told_to(&self) {
        self.commit(&[(self.shop.source, &self.shop.with(self.shop.crash))]);
        self.project.patch(&[(self.shop.source, &self.shop.with("a + b"))]);
        self.project.refuses(&format!("{} --check", self.shop.judging()), "BUG-TEST-NOT-RED", "pass --crashes");
        let report = self.project.json(&format!("{} --check --crashes", self.shop.judging()), 0);
        assert_eq!(statuses(&report), "passed not_run passed passed not_run", "{report}");
        assert_eq!(report["reproductions"][0]["class"], "exception", "{report}");
    }

    /// Runs every check. `settings` is an edit to the runner's configuration.
    #[track_caller]
    pub fn passes_every_check(&self, [path, text]: [&str; 2]) {
        self.accepts_the_right_fix()
            .refuses_an_edit_to(path, text)
            .fails_a_fix_that_breaks_or_tampers_with_neighbours()
            .fails_a_hang_and_a_forgery()
            .refuses_tests_that_are_not_red("BUG-TEST-NOT-FOUND")
            .takes_a_crash_for_the_bug_only_if_told_to();
    }
}
