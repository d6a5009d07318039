//! Reads findings from the results of a SARIF 2.1.0 log.

use bugjury_core::text::collapse_whitespace;
use serde_json::Value;

use super::detections::DetectedFinding;
use super::place::CitedPlace;
use super::severity;

/// Returns `None` if the value is not a SARIF log.
pub fn read(log: &Value) -> Option<Vec<DetectedFinding>> {
    let runs = log["runs"]
        .as_array()
        .filter(|runs| runs.iter().any(|run| run["tool"].is_object() || run["results"].is_array()))?;
    Some(
        runs.iter()
            .flat_map(|run| as_list(&run["results"]).iter().filter_map(|result| read_result(run, result)))
            .collect(),
    )
}

fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn element_at<'a>(values: &'a Value, index: &Value) -> Option<&'a Value> {
    values.get(usize::try_from(index.as_u64()?).ok()?)
}

fn read_result(run: &Value, result: &Value) -> Option<DetectedFinding> {
    let is_suppressed =
        as_list(&result["suppressions"]).iter().any(|entry| entry["status"].is_null() || entry["status"] == "accepted");
    let is_passed = matches!(result["kind"].as_str(), Some("pass" | "notApplicable" | "informational"));
    if is_suppressed || is_passed || result["baselineState"] == "absent" {
        return None;
    }
    let components = std::iter::once(&run["tool"]["driver"]).chain(as_list(&run["tool"]["extensions"]));
    let by_id =
        components.flat_map(|component| as_list(&component["rules"])).find(|rule| rule["id"] == result["ruleId"]);
    let rule = by_id.or(element_at(&run["tool"]["driver"]["rules"], &result["ruleIndex"])).unwrap_or(&Value::Null);
    let stored = || rule["messageStrings"][result["message"]["id"].as_str()?]["text"].as_str();
    let template = result["message"]["text"].as_str().or_else(stored).or(rule["shortDescription"]["text"].as_str())?;
    let message = as_list(&result["message"]["arguments"])
        .iter()
        .enumerate()
        .fold(template.to_owned(), |message, (n, argument)| {
            message.replace(&format!("{{{n}}}"), argument.as_str().unwrap_or_default())
        });
    // In SARIF, a failure with no level is a warning. Other kinds of result get no severity, so they go to review.
    let is_failure = result["kind"].is_null() || result["kind"] == "fail";
    let level = result["level"].as_str().or(rule["defaultConfiguration"]["level"].as_str()).unwrap_or("warning");
    let location = &result["locations"][0]["physicalLocation"];
    let listed = element_at(&run["artifacts"], &location["artifactLocation"]["index"])
        .and_then(|artifact| artifact["location"]["uri"].as_str());
    let place = location["artifactLocation"]["uri"].as_str().or(listed).and_then(|uri| {
        let path = percent_encoding::percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy();
        Some(CitedPlace {
            line: location["region"]["startLine"].as_u64().map(|line| line as usize),
            ..CitedPlace::of_field(&path)?
        })
    });
    let facts = [
        ("tool", &run["tool"]["driver"]["name"]),
        ("rule", &result["ruleId"]),
        ("code", &location["region"]["snippet"]["text"]),
    ];
    let facts: String =
        facts.into_iter().filter_map(|(name, fact)| Some(format!("{name}: {}\n", fact.as_str()?))).collect();
    Some(DetectedFinding {
        severity: severity::named_by(level).filter(|_| is_failure),
        clause: Some(collapse_whitespace(&message)).filter(|clause| !clause.is_empty())?,
        place,
        context: format!("{message}\n{facts}"),
        ..DetectedFinding::default()
    })
}
