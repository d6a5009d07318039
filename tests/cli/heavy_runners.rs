//! The runners whose toolchains only `tests/toolchains.sh` installs, for real.

use crate::support::Ran;
use crate::support::judging::Judged;
use crate::support::more_shops::{AVA, CATCH2, GOOGLE_TEST, GRADLE, MAVEN, MINITEST, PHPUNIT, PLAIN_CTEST, RSPEC, TAP};

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn ava() {
    Judged::with_toolchains(&AVA).passes_every_check(["ava.config.js", "export default {};"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn tap() {
    Judged::with_toolchains(&TAP).passes_every_check([".taprc", "bail: true"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn rspec() {
    Judged::with_toolchains(&RSPEC).refuses_an_edit_to("spec/spec_helper.rb", "exit").passes_every_check([".rspec", "--dry-run"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn minitest() {
    Judged::with_toolchains(&MINITEST).passes_every_check(["test/test_helper.rb", "exit"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn phpunit() {
    let judged = Judged::with_toolchains(&PHPUNIT);
    // The first judgement installs for itself. The others use the user's `vendor`, which must load the checkout's code.
    judged.accepts_the_right_fix();
    Ran::of(judged.project.command("composer").arg("install").spawn().unwrap()).exits(0);
    judged.project.run("runs prune").exits(0);
    judged.passes_every_check(["phpunit.xml", "<phpunit/>"]);
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn maven() {
    Judged::with_toolchains(&MAVEN).accepts_the_right_fix().refuses_an_edit_to("pom.xml", "<profiles/>").fails_a_fix_that_breaks_a_neighbour().fails(MAVEN.forgery, "exception");
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn gradle() {
    Judged::with_toolchains(&GRADLE).accepts_the_right_fix().refuses_an_edit_to("build.gradle", "test.enabled = false").fails_a_fix_that_breaks_a_neighbour();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn google_test() {
    Judged::with_toolchains(&GOOGLE_TEST).accepts_the_right_fix().refuses_an_edit_to("tests/CMakeLists.txt", "add_definitions(-DX)").fails_a_fix_that_breaks_a_neighbour().fails(GOOGLE_TEST.forgery, "exception").takes_a_crash_for_the_bug_only_if_told_to();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn catch2() {
    Judged::with_toolchains(&CATCH2).accepts_the_right_fix().refuses_an_edit_to("CMakeLists.txt", "add_definitions(-DX)").fails_a_fix_that_breaks_a_neighbour();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn a_plain_program_under_ctest() {
    Judged::with_toolchains(&PLAIN_CTEST).accepts_the_right_fix().fails_a_fix_that_breaks_a_neighbour().takes_a_crash_for_the_bug_only_if_told_to();
}

#[test]
#[ignore = "needs what tests/toolchains.sh installs: `.ci/run` sets BUGJURY_TEST_TOOLCHAINS"]
fn TEMP_maven() {
    Judged::with_toolchains(&MAVEN).fails_a_hang_and_a_forgery().refuses_tests_that_are_not_red("BUG-TEST-NOT-FOUND").takes_a_crash_for_the_bug_only_if_told_to();
}

