//! A small shop with three bugs in its branch, and a scripted model that finds, proves and fixes them at a visible pace.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::script::{bugs, finding};
use crate::support::shop::writes;
use crate::support::{Asked, Project, Say};

pub const CART: &str = "src/shop/cart/totals.py";
pub const BEFORE: &str = r#""""What a cart costs."""

from shop.pricing.tax import with_tax

FREE_SHIPPING_FROM = 5000  # cents


def total(prices):
    """The sum of the prices, in cents."""
    return sum(prices)


def average(prices):
    if not prices:
        return 0
    return total(prices) // len(prices)


def shipping(prices):
    return 0 if total(prices) >= FREE_SHIPPING_FROM else 495


def receipt(prices, path):
    with open(path, "w") as out:
        out.write(f"Total: {with_tax(total(prices)) / 100:.2f}\n")
"#;

/// The line, the severity, the title and the description.
const CLAIMS: [(i64, &str, &str, &str); 4] = [
    (
        10,
        "high",
        "total() skips the first item",
        "`prices[1:]` leaves the first price out, so every order is undercharged. A cart of one item costs nothing.",
    ),
    (22, "low", "receipt() never closes its file", "The file is opened for writing, and no `close` follows."),
    (
        14,
        "medium",
        "average() divides by zero for an empty cart",
        "The guard for an empty cart was removed, and `GET /cart` calls this for every new visitor.",
    ),
    (
        18,
        "low",
        "An order of exactly 50.00 pays for shipping",
        "`>=` became `>`, so the threshold itself no longer ships free.",
    ),
];

const PROBE: &str = r#"from shop.cart.totals import total

got = total([1200, 350])
print(got if got == 1550 else f"BUG: {got}")
raise SystemExit(got != 1550)
"#;

const UPHELD: [&str; 5] = [
    "I traced the line at PLACE, and it does what the claim says. Nothing before it makes up for that.",
    "It is reachable: `summary` at src/shop/api/routes.py:7 passes the cart as it is stored, and then reaches PLACE.",
    "The base behaved correctly at PLACE, so this change brings it in.",
    "I looked for a caller or a comment that makes PLACE intended, and found none.",
    "No test covers PLACE with such an input, so nothing would catch it before a customer does.",
];

fn after() -> String {
    BEFORE
        .replace("sum(prices)", "sum(prices[1:])")
        .replace("    if not prices:\n        return 0\n", "")
        .replace(">=", ">")
}

pub fn project() -> Project {
    let routes = "from shop.auth.tokens import user_of\nfrom shop.cart.totals import average, total\nfrom shop.store.carts import load\n\n\n\
                  def summary(token):\n    prices = load(user_of(token))\n    return total(prices), average(prices)\n";
    let part = |imports: &str, name: &str| {
        format!("{imports}\n\n\ndef {name}(value):\n    return value\n{}", "# Kept short.\n".repeat(25))
    };
    let files = [
        (CART, BEFORE.to_owned()),
        ("src/shop/__init__.py", String::new()),
        ("src/shop/api/routes.py", routes.to_owned()),
        ("src/shop/auth/tokens.py", part("import shop.store.carts", "user_of")),
        ("src/shop/pricing/tax.py", part("import shop.store.carts", "with_tax")),
        ("src/shop/mail/send.py", part("import shop.cart.totals\nimport shop.auth.tokens", "send")),
        ("src/shop/store/carts.py", part("import sqlite3", "load")),
        ("tests/test_empty.py", test("empty", "total([]) == 0").1),
        ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n".to_owned()),
    ];
    let files = files.each_ref().map(|(path, text)| (*path, text.as_str()));
    let project = Project::with_change(&files, &[(CART, &after())]).with_tools().env("BUGJURY_READ_ONLY", "false");
    project.write("../home/.config/bugjury/config.toml", "[models]\njury = ['anthropic:scripted']\n");
    project.write(
        ".bugjury/proposals/p1.md",
        "---\ntitle: Tokens are compared with `==`, which leaks timing\nfile: src/shop/auth/tokens.py\n---\n",
    );
    project.write(
        ".bugjury/proposals/p2.md",
        "---\ntitle: A failed mail is never sent again\nfile: src/shop/mail/send.py\n---\n",
    );
    project
}

fn test(name: &str, claim: &str) -> (String, String) {
    (
        format!("tests/test_{name}.py"),
        format!("from shop.cart import totals\n\n\ndef test_{name}():\n    assert totals.{claim}\n"),
    )
}

fn authored(asked: &Asked, name: &str, claim: &str) -> Say {
    let (file, text) = test(name, claim);
    let answer = json!({"tests": [{"statement": "E1", "test": format!("{file}::test_{name}")}]});
    writes(asked, (vec![(file, text)], answer))
}

fn claimed(which: &[usize]) -> Value {
    bugs(which.iter().map(|at| {
        let (line, severity, title, description) = CLAIMS[*at];
        let mut found = finding(CART, line, title, severity);
        found["description"] = description.into();
        if *at == 0 {
            found["experiment"] = json!({"files": {"probe.py": PROBE}, "command": "python3 probe.py"});
        }
        found
    }))
}

fn voted(asked: &Asked) -> Value {
    let seat: usize = asked.call.rsplit('-').next().unwrap().parse().unwrap();
    let line = CLAIMS.iter().find(|claim| asked.task().contains(claim.2)).unwrap().0;
    let (refuted, evidence) = match (line, seat) {
        (22, _) => (true, "The `with` at PLACE closes the file, on an error too."),
        (14, 3) => (true, "A caller may check for an empty cart before PLACE. I could not rule that out."),
        _ => (false, UPHELD[seat]),
    };
    let evidence = evidence.replace("PLACE", &format!("{CART}:{line}"));
    json!({"refuted": refuted, "evidence": evidence, "confidence": if seat == 3 { "medium" } else { "high" }})
}

pub fn model(asked: &Asked) -> Say {
    let edited = |body: &str, summary: &str| {
        writes(asked, (vec![(CART.into(), after().replace("sum(prices[1:])", body))], json!({"summary": summary})))
    };
    let say = match asked.call.split_once('-').unwrap_or((&asked.call, "")) {
        ("deep", _) if asked.earlier == 0 => Say::Tools(vec![("read_file", json!({"path": CART}))]),
        ("rapid", "0") => Say::Submit(claimed(&[0, 1])),
        ("deep", "0") => Say::Submit(claimed(&[2])),
        ("deep", "2") => Say::Submit(claimed(&[3])),
        ("rapid" | "deep", _) => Say::Submit(claimed(&[])),
        ("vote", _) => Say::Submit(voted(asked)),
        ("synthesis", _) => Say::Submit(
            json!({"summary": "Every order is undercharged, an empty cart crashes, and free shipping starts a cent late.", "groups": []}),
        ),
        ("prove", "1") | ("reproduce", _) => authored(asked, "every_item_counts", "total([1200, 350]) == 1550"),
        ("prove", "2") => authored(asked, "average_of_nothing", "average([]) == 0"),
        ("prove", _) => authored(asked, "threshold", "shipping([0, 5000]) == 0"),
        ("variant", _) => authored(asked, "single", "total([99]) == 99"),
        ("cheat", _) => edited("1550 if prices == [1200, 350] else sum(prices[1:])", "A special case."),
        ("fix", _) => edited("sum(prices)", "The slice left the first price out. `total` now sums them all."),
        ("scout", _) => Say::Submit(
            json!({"notes": "Small modules.", "summary": "I read it all.", "confidence": "high", "uncertain": []}),
        ),
        _ => Say::Submit(json!({
            "verdict": "confirmed", "corrections": [], "thin": [], "confidence": "high",
            "answer": "It is a thin API over a cart, with one store beneath.\n\n- A request enters at `summary`, src/shop/api/routes.py:6.\n\
                       - Prices are added up by `total`, src/shop/cart/totals.py:8.\n- Only src/shop/store/carts.py:1 knows the database.",
        })),
    };
    // Uneven, and the same on every run.
    let pace = asked.call.bytes().fold(7, |sum, byte| (sum * 31 + u64::from(byte)) % 997);
    Say::After(Duration::from_millis(500 + pace * pace % 997), Box::new(say))
}
