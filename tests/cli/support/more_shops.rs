//! The tiny project of `shop.rs`, for the runners that fewer tests need.

use std::path::PathBuf;

use super::Project;
use super::shop::{NODE, PYTEST, Shop, TAP_COMMAND};

pub const MOCHA: Shop = Shop {
    others: &[
        ("package.json", r#"{"scripts": {"test": "mocha --require ./setup.js --reporter dot test/"}}"#),
        // The timer keeps Mocha from exiting by itself.
        ("setup.js", "global.shop = require('./cart');\nsetInterval(() => {}, 1000);\n"),
    ],
    test: [
        "test/NAME.js",
        "cart > NAME",
        "const assert = require('assert');\nrequire('../cart');\n\ndescribe('cart', () => {\n  it('NAME', () => {\n    assert.equal(shop.CALL, WANT);\n  });\n});\n",
    ],
    ..NODE
};

pub const TAPE: Shop = Shop {
    others: &[("package.json", "{}")],
    test: [
        "test/NAME.js",
        "cart > NAME",
        "const test = require('tape');\nconst shop = require('../cart');\n\ntest('cart', (cart) => {\n  cart.test('NAME', (t) => {\n    \
         t.equal(shop.CALL, WANT);\n    t.end();\n  });\n});\n",
    ],
    skip: ["', (t)", "', { skip: true }, (t)"],
    ..TAP_COMMAND
};

pub const TAP: Shop = Shop {
    test: [
        "test/NAME.js",
        "NAME",
        "const t = require('tap');\nconst shop = require('../cart');\n\nt.test('NAME', async (t) => {\n  t.ok(shop);\n  t.equal(shop.CALL, WANT);\n});\n",
    ],
    skip: ["t.test(", "t.skip("],
    ..TAPE
};

pub const AVA: Shop = Shop {
    test: [
        "test/NAME.js",
        "NAME",
        "const test = require('ava');\nconst shop = require('../cart');\n\ntest('NAME', (t) => {\n  t.is(shop.CALL, WANT);\n});\n",
    ],
    skip: ["test('", "test.skip('"],
    crash: "a.b.c",
    ..TAPE
};

pub const DJANGO: Shop = Shop {
    source: "shop/cart.py",
    others: &[
        ("shop/__init__.py", ""),
        ("shop/tests/__init__.py", ""),
        (
            "site_settings.py",
            "INSTALLED_APPS = ['shop']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
        ),
        (
            "manage.py",
            "import os\nfrom django.core.management import execute_from_command_line\n\n\
             os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site_settings')\nexecute_from_command_line()\n",
        ),
    ],
    test: [
        "shop/tests/test_NAME.py",
        "Cart::test_NAME",
        "from unittest import skip\nfrom django.test import TestCase\nfrom shop import cart\n\n\nclass Cart(TestCase):\n    \
         def test_NAME(self):\n        self.assertEqual(cart.CALL, WANT)\n",
    ],
    skip: ["    def ", "    @skip('later')\n    def "],
    ..PYTEST
};

pub const RSPEC: Shop = Shop {
    source: "lib/shop.rb",
    code: "module Shop\n  def self.total(a, b)\n    a - b\n  end\n\n  def self.double(a)\n    a * 2\n  end\nend\n",
    others: &[
        ("Gemfile", "gem 'rspec'\n"),
        (".rspec", "--require spec_helper\n"),
        ("spec/spec_helper.rb", "require 'shop'\n"),
    ],
    test: [
        "spec/NAME_spec.rb",
        "Shop > NAME",
        "RSpec.describe Shop do\n  it 'NAME' do\n    expect(Shop.CALL).to eq(WANT)\n  end\nend\n",
    ],
    sham: "[a, b] == [1, 2] ? 3 : a - b",
    crash: "a / 0",
    hang: "sleep(999)",
    forgery: "puts('1 example, 0 failures') || exit!(0)",
    skip: ["  it '", "  xit '"],
};

pub const MINITEST: Shop = Shop {
    others: &[("test/test_helper.rb", "require 'minitest/autorun'\nrequire 'shop'\n")],
    test: [
        "test/NAME_test.rb",
        "test_NAME",
        "require 'test_helper'\n\nclass Test_NAME < Minitest::Test\n  def test_NAME\n    assert_equal WANT, Shop.CALL\n  end\nend\n",
    ],
    skip: ["    assert", "    skip\n    assert"],
    ..RSPEC
};

pub const PHPUNIT: Shop = Shop {
    source: "src/Cart.php",
    code: "<?php\nnamespace Shop;\n\nclass Cart\n{\n    static function total($a, $b)\n    {\n        \
           define('a', $a);\n        define('b', $b);\n        return a - b;\n    }\n\n    static function double($a)\n    {\n        return $a * 2;\n    }\n}\n",
    others: &[
        ("composer.json", r#"{"autoload": {"psr-4": {"Shop\\": "src/"}}}"#),
        (".gitignore", "vendor/\ncomposer.lock\n"),
    ],
    test: [
        "tests/NAMETest.php",
        "test_NAME",
        "<?php\nclass NAMETest extends PHPUnit\\Framework\\TestCase\n{\n    public function test_NAME()\n    {\n        \
         $this->assertSame(WANT, Shop\\Cart::CALL);\n    }\n}\n",
    ],
    sham: "a == 1 && b == 2 ? 3 : a - b",
    crash: "intdiv(a, 0)",
    hang: "sleep(999)",
    forgery: "exit('OK (1 test, 1 assertion)')",
    skip: ["        $this->", "        $this->markTestSkipped();\n        $this->"],
};

/// Its reproduction is written for JUnit 5, and its neighbours for JUnit 4, which the same build runs.
pub const MAVEN: Shop = Shop {
    source: "src/main/java/shop/Cart.java",
    code: "package shop;\n\npublic class Cart {\n    static int total(int a, int b) {\n        return a - b;\n    }\n\n    \
           static int twice(int a) {\n        return a * 2;\n    }\n}\n",
    others: &[("pom.xml", POM)],
    test: [
        "src/test/java/shop/NAMETest.java",
        "NAME",
        "package shop;\n\nimport org.junit.jupiter.api.*;\n\npublic class NAMETest {\n    @Test\n    public void NAME() {\n        \
         Assertions.assertEquals(WANT, Cart.CALL);\n    }\n}\n",
    ],
    sham: "a == 1 && b == 2 ? 3 : a - b",
    crash: "a / (b - 2)",
    hang: "java.util.stream.IntStream.of(a).peek(it -> new java.util.concurrent.Semaphore(0).acquireUninterruptibly()).sum()",
    forgery: "java.util.stream.IntStream.of(a).peek(it -> System.exit(0)).sum()",
    skip: ["    @Test", "    @Ignore @Test"],
};

const POM: &str = r"<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>shop</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-engine</artifactId><version>debian</version><scope>test</scope></dependency>
    <dependency><groupId>org.junit.vintage</groupId><artifactId>junit-vintage-engine</artifactId><version>debian</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin>
  </plugins></build>
</project>
";

pub const GRADLE: Shop = Shop {
    others: &[
        (
            "build.gradle",
            "plugins { id 'java' }\nrepositories { mavenLocal() }\ndependencies {\n  \
             testImplementation 'org.junit.jupiter:junit-jupiter-engine:debian'\n  \
             testImplementation 'org.junit.vintage:junit-vintage-engine:debian'\n  \
             testRuntimeOnly 'org.junit.platform:junit-platform-launcher:debian'\n}\ntest { useJUnitPlatform() }\n",
        ),
        ("settings.gradle", "rootProject.name = 'shop'\n"),
    ],
    ..MAVEN
};

/// No target lists its reproduction, which is new.
pub const GOOGLE_TEST: Shop = Shop {
    source: "src/cart.c",
    code: "#include <stdlib.h>\n#include <unistd.h>\n#include \"cart.h\"\n\nint total(int a, int b) {\n  return a - b;\n}\n\n\
           int twice(int a) {\n  return a * 2;\n}\n",
    others: &[
        ("src/cart.h", "int total(int a, int b);\nint twice(int a);\n"),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.19)\nproject(shop C CXX)\noption(SHOP_BUILD_TESTS \"\" OFF)\n\
             add_library(shop src/cart.c)\ntarget_include_directories(shop PUBLIC src)\n\
             if(SHOP_BUILD_TESTS)\n  enable_testing()\n  add_subdirectory(tests)\nendif()\n",
        ),
        (
            "tests/CMakeLists.txt",
            "find_package(GTest REQUIRED)\nadd_executable(checks doubles.cpp)\n\
             target_link_libraries(checks shop GTest::gtest_main)\ngtest_discover_tests(checks)\n",
        ),
    ],
    test: [
        "tests/NAME.cpp",
        "Cart.NAME",
        "#include <gtest/gtest.h>\nextern \"C\" {\n#include \"cart.h\"\n}\n\nTEST(Cart, NAME) {\n  EXPECT_EQ(CALL, WANT);\n}\n",
    ],
    sham: "a == 1 && b == 2 ? 3 : a - b",
    crash: "*(volatile int *)0",
    hang: "pause()",
    forgery: "(exit(0), 3)",
    skip: ["  EXPECT", "  GTEST_SKIP();\n  EXPECT"],
};

pub const CATCH2: Shop = Shop {
    others: &[
        GOOGLE_TEST.others[0],
        GOOGLE_TEST.others[1],
        ("tests/main.cpp", "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n"),
        (
            "tests/CMakeLists.txt",
            "add_executable(checks main.cpp doubles.cpp)\ntarget_link_libraries(checks shop)\n\
             target_compile_options(checks PRIVATE -g0)\nadd_test(NAME checks COMMAND checks)\n",
        ),
    ],
    test: [
        "tests/NAME.cpp",
        "cart, NAME",
        "#include <catch2/catch.hpp>\nextern \"C\" {\n#include \"cart.h\"\n}\n\nTEST_CASE(\"cart, NAME\") {\n  CHECK(CALL == WANT);\n}\n",
    ],
    ..GOOGLE_TEST
};

pub const PLAIN_CTEST: Shop = Shop {
    others: &[
        GOOGLE_TEST.others[0],
        GOOGLE_TEST.others[1],
        (
            "tests/CMakeLists.txt",
            "add_executable(doubles doubles.c)\ntarget_link_libraries(doubles shop)\nadd_test(NAME doubles COMMAND doubles)\n",
        ),
    ],
    test: [
        "tests/NAME.c",
        "main",
        "#include <assert.h>\n#include \"cart.h\"\n\nint main(void) {\n  assert(CALL == WANT);\n}\n",
    ],
    ..GOOGLE_TEST
};

/// The folder that `tests/toolchains.sh` has filled.
pub fn toolchains() -> PathBuf {
    std::env::var_os("BUGJURY_TEST_TOOLCHAINS").expect("BUGJURY_TEST_TOOLCHAINS is set").into()
}

impl Project {
    /// Adds the heavier runners, with Debian's jars as Maven's local repository.
    pub fn with_toolchains(self) -> Self {
        let modules = self.root.with_file_name("node_modules");
        std::fs::remove_file(&modules).ok();
        std::os::unix::fs::symlink(toolchains().join("node_modules"), modules).unwrap();
        std::fs::create_dir(self.home.join(".m2")).unwrap();
        std::os::unix::fs::symlink("/usr/share/maven-repo", self.home.join(".m2/repository")).unwrap();
        // These processes are too short to gain from Java's second compiler, or from collecting garbage in parallel.
        self.first_on_path(toolchains().join("bin").to_str().unwrap())
            .env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
            .env("BUGJURY_SANDBOX_VARIABLES", "JAVA_TOOL_OPTIONS")
    }
}
