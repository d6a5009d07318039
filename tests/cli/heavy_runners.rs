//! The runners whose toolchains only `tests/toolchains.sh` installs, for real.

use serde_json::json;

use crate::support::experiment::{SUBTRACTS, model_with};
use crate::support::judging::Judged;
use crate::support::more_shops::{AVA, CATCH2, GOOGLE_TEST, GRADLE, MAVEN, MINITEST, PHPUNIT, PLAIN_CTEST, RSPEC, TAP};
use crate::support::script::{finding, vote};

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn ava() {
    Judged::with_toolchains(&AVA)
        .accepts_the_right_fix()
        .refuses_an_edit_to("ava.config.js", "export default {};")
        .fails_a_fix_that_breaks_a_neighbour()
        .fails(AVA.crash, "exception");
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn tap() {
    Judged::with_toolchains(&TAP)
        .accepts_the_right_fix()
        .refuses_an_edit_to(".taprc", "bail: true")
        .fails_a_fix_that_breaks_a_neighbour()
        .fails(TAP.crash, "exception")
        .fails(TAP.forgery, "");
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn rspec() {
    Judged::with_toolchains(&RSPEC)
        .refuses_an_edit_to("spec/spec_helper.rb", "exit")
        .passes_every_check([".rspec", "--dry-run"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn minitest() {
    Judged::with_toolchains(&MINITEST).passes_every_check(["test/test_helper.rb", "exit"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn phpunit() {
    // A fresh clone installs for itself.
    Judged::with_toolchains(&PHPUNIT).accepts_the_right_fix();
    // The user's own `vendor` must load the checkout's code.
    let judged = Judged::with_toolchains(&PHPUNIT);
    judged.project.shell("composer install");
    judged.passes_every_check(["phpunit.xml", "<phpunit/>"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn maven() {
    Judged::with_toolchains(&MAVEN)
        .accepts_the_right_fix()
        .refuses_an_edit_to("pom.xml", "<profiles/>")
        .fails_a_fix_that_breaks_a_neighbour()
        .fails(MAVEN.forgery, "exception");
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn gradle() {
    Judged::with_toolchains(&GRADLE)
        .accepts_the_right_fix()
        .refuses_an_edit_to("build.gradle", "test.enabled = false")
        .fails_a_fix_that_breaks_a_neighbour();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn google_test() {
    Judged::with_toolchains(&GOOGLE_TEST)
        .accepts_the_right_fix()
        .refuses_an_edit_to("tests/CMakeLists.txt", "add_definitions(-DX)")
        .fails_a_fix_that_breaks_a_neighbour()
        .fails(GOOGLE_TEST.forgery, "exception")
        .takes_a_crash_for_the_bug_only_if_told_to();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn catch2() {
    Judged::with_toolchains(&CATCH2)
        .accepts_the_right_fix()
        .refuses_an_edit_to("CMakeLists.txt", "add_definitions(-DX)")
        .fails_a_fix_that_breaks_a_neighbour();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn a_plain_program_under_ctest() {
    Judged::with_toolchains(&PLAIN_CTEST)
        .accepts_the_right_fix()
        .fails_a_fix_that_breaks_a_neighbour()
        .takes_a_crash_for_the_bug_only_if_told_to();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run-toolchains` sets BUGJURY_TEST_TOOLCHAINS"]
fn an_experiment_shows_a_regression_in_each_language() {
    let ruby = "require 'shop'\ngot = Shop.total(1, 2)\nabort \"BUG: #{got}\" if got != 3\n";
    let php = "<?php\nrequire 'vendor/autoload.php';\n$got = Shop\\Cart::total(1, 2);\nif ($got != 3) { echo \"BUG: $got\"; exit(1); }\n";
    let c = "#include <stdio.h>\n#include \"cart.h\"\nint main(void) { return total(1, 2) != 3 && printf(\"BUG: %d\", total(1, 2)); }\n";
    let java = "package shop;\npublic class ProbeTest {\n  @org.junit.Test public void probe() {\n    int got = Cart.total(1, 2);\n    \
                if (got != 3) { System.out.println(\"BUG: \" + got); throw new Error(); }\n  }\n}\n";
    for (shop, path, text, command) in [
        (RSPEC, "probe.rb", ruby, "bundle exec ruby probe.rb"),
        (PHPUNIT, "probe.php", php, "php probe.php"),
        (PLAIN_CTEST, "probe.c", c, "cmake-probe probe.c"),
        (MAVEN, "src/test/java/shop/ProbeTest.java", java, "mvn -q test -Dtest=ProbeTest"),
        (GRADLE, "src/test/java/shop/ProbeTest.java", java, "gradle test --tests '*ProbeTest'"),
    ] {
        let mut claim = finding(shop.source, 1, SUBTRACTS, "high");
        claim["experiment"] = json!({"files": {path: text}, "command": command});
        let server = model_with(vec![claim], move |_| vote(false, &format!("{}:1", shop.source)));
        let project = shop.project().with_toolchains().with_default_method().anthropic(&server);
        project.commit("Add", &[(shop.source, &shop.with("a + b"))]);
        project.commit("Break", &[(shop.source, shop.code)]);
        let report = project.json("hunt HEAD", 0);
        assert_eq!(report["bugs"][0]["experiment"]["status"], "regression", "{command}: {report}");
    }
}
