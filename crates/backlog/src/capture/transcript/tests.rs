//! Each fixture has findings that start `Kept`, and decoys that start `Decoy`.

use proptest::prelude::*;
use serde_json::json;

use crate::capture::detect::DetectedFinding;
use crate::capture::transcript::reader::TranscriptReader;

fn read(transcript: &str) -> Vec<String> {
    let mut reader = TranscriptReader::default();
    transcript.lines().for_each(|line| reader.record(line).unwrap());
    reader.flush();
    let show = |(found, agent): &(DetectedFinding, Option<String>)| {
        let severity = found.severity.map_or("?".into(), |severity| severity.to_string());
        format!("{severity} {}{}", found.clause, agent.as_ref().map(|agent| format!(" <{agent}>")).unwrap_or_default())
    };
    reader.found.iter().map(show).collect()
}

#[test]
fn claude_code_is_read_for_what_agents_wrote() {
    assert_eq!(
        read(include_str!("samples/claude.jsonl")),
        [
            "medium Kept from an audit in the shell",
            "? Kept for review, as a file or an audit",
            "low Kept from a server's tool",
            "critical Kept from a sub-agent in the foreground <security>",
            "high Kept from the reporting tool",
            "high Kept from the reply with half a character \u{fffd}\u{fffd}\u{fffd}",
            "low Kept from the background: a < b && c <tests>",
            "low Kept from the middle of a turn <tests>",
        ]
    );
}

#[test]
fn codex_is_read_for_what_agents_wrote() {
    assert_eq!(
        read(include_str!("samples/codex.jsonl")),
        [
            "medium Kept from an audit in a script",
            "low Kept from an audit in the shell",
            "critical Kept from a sub-agent's message <security>",
            "high Kept from the final reply",
        ]
    );
}

#[test]
fn gemini_is_read_once_however_often_it_writes_a_message() {
    assert_eq!(
        read(include_str!("samples/gemini.jsonl")),
        [
            "medium Kept from an audit in the shell",
            "critical Kept from a sub-agent's result <security>",
            "high Kept from the last version of a reply",
        ]
    );
}

#[test]
fn a_record_that_we_do_not_read_may_have_any_shape() {
    let mut reader = TranscriptReader::default();
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    assert_eq!(reader.record(r#"{"type":"progress","message":"assistant","payload":7}"#), Ok(()));
    assert_eq!(reader.record(&format!(r#"{{"type":"assistant","toolUseResult":{deep}}}"#)), Ok(()));
    assert!(reader.record(r#"{"type":"assistant","message":7}"#).unwrap_err().contains("shape"));
    assert!(reader.record(r#"{"type":"assistant","mess"#).unwrap_err().contains("not a whole"));
}

/// An agent's reply, as each of the three programs records it.
fn records_of(reply: &str) -> [String; 3] {
    [
        json!({"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": reply}]}}),
        json!({"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}}),
        json!({"type": "gemini", "id": "m1", "content": reply}),
    ]
    .map(|record| record.to_string())
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(128))]

    #[test]
    fn a_reply_gives_the_same_findings_in_each_format_and_none_if_its_record_is_torn(
        around in r#"("|\\|\{|\}|é|😀|\t|assistant"|[a-z ]){0,12}"#,
        cut in any::<prop::sample::Index>(),
    ) {
        let reply = format!("{around}\n\nHIGH: src/cart.py:7 total() skips the first item\n\n{around}");
        let records = records_of(&reply);
        let [claude, codex, gemini] = records.each_ref().map(|record| read(record));
        prop_assert_eq!(claude.len(), 1);
        prop_assert_eq!((&codex, &gemini), (&claude, &claude));
        for record in records {
            let mut reader = TranscriptReader::default();
            reader.record(&record[..record.floor_char_boundary(cut.index(record.len()))]).ok();
            reader.flush();
            prop_assert!(reader.found.is_empty());
        }
    }
}
