//! A notebook reaches a model as its cells' source, at the file's own line numbers.

use serde_json::{Value, json};

use crate::support::{Project, Say, Server, script};

const PICTURE: &str = "iVBORw0KGgo";

/// Its picture makes it larger than any other file may be.
fn notebook(divisor: &str, printed_lines: usize) -> String {
    let picture = json!({"output_type": "display_data", "data": {"image/png": PICTURE.repeat(300_000)}});
    let printed = json!({"output_type": "stream", "text": vec!["PRINTED\n"; printed_lines]});
    let source = ["total = sum(row[\"price\"] for row in rows)\n", "\n", &format!("mean = total / {divisor}")];
    let cells = json!([
        {"cell_type": "markdown", "source": ["# Prices"]},
        {"cell_type": "code", "execution_count": printed_lines, "outputs": [picture, printed], "source": source},
    ]);
    format!("{:#}\n", json!({"cells": cells, "nbformat": 4}))
}

#[test]
fn a_model_sees_only_source_and_a_finding_points_into_the_file() {
    let after = notebook("0", 30);
    let line = after.lines().position(|line| line.contains("mean = ")).unwrap() + 1;
    let project = Project::with_change(&[("a.ipynb", &notebook("len(rows)", 2))], &[("a.ipynb", &after)]);
    let server = Server::start(move |asked| match (asked.call.as_str(), asked.earlier) {
        ("deep-0", 0) => Say::Tools(
            ["read_file", "read_base", "diff", "blame", "grep"]
                .map(|tool| (tool, json!({"path": "a.ipynb", "pattern": "."})))
                .into(),
        ),
        ("deep-0", _) => {
            let mut finding = script::finding("a.ipynb", 3, "mean divides by zero", "high");
            finding["quote"] = "mean = total / 0".into();
            Say::Submit(script::bugs([finding]))
        }
        (call, _) if call.starts_with("vote") => Say::Submit(script::vote(false, &format!("a.ipynb:{line}"))),
        _ => script::nothing(asked),
    });
    let report = project.anthropic(&server).json("hunt", 0);
    assert_eq!(report["bugs"][0]["line"], line);
    let sent: String = server.asked().iter().map(|asked| asked.body.to_string()).collect();
    assert!(!sent.contains(PICTURE) && !sent.contains("PRINTED") && !sent.contains("execution_count"));
    let results = server.asked_of("deep-0")[1].messages()[2]["content"].clone();
    let results = results.as_array().unwrap().iter().filter_map(|result: &Value| result["content"].as_str());
    insta::assert_snapshot!(results.collect::<Vec<_>>().join("\n--\n"));
}

#[test]
fn an_untracked_notebook_is_hunted_and_a_host_agent_gets_it_without_outputs() {
    let project = Project::cart();
    let file = notebook("0", 30);
    project.write("a.ipynb", &file);
    let waiting = project.json("hunt --uncommitted --model host", 3);
    let exported = project.read(format!("{}/a.ipynb", waiting["pending"][0]["workdir"].as_str().unwrap()));
    let line_of_bug = |text: &str| text.lines().position(|line| line.contains("mean = "));
    assert_eq!(line_of_bug(&exported), line_of_bug(&file));
    assert_eq!(serde_json::from_str::<Value>(&exported).unwrap()["cells"][1]["outputs"], json!([]));
}
