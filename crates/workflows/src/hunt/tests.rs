//! Tests whole hunts against a real journal, with random answers, failures and arrival orders.
//!
//! `Referee` restates the rules from outside: it sees only the calls and the answers that it gave.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::config::{Effort, HuntSettings, JuryMode};
use bugjury_core::error::Code;
use bugjury_core::event::{Event, ReportStatus, Role, RunKind, RunTotals};
use bugjury_core::finding::JuryVerdict;
use bugjury_core::git::{DiffSide, Excerpt, Location};
use bugjury_engine::call::{Answer, Call, CallResult, Outcome};
use bugjury_engine::journal::{Journal, NewRun, RunLog};
use bugjury_engine::run::{Effect, JournaledWorkflow, Workflow};
use fastrand::Rng;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::hunt::candidate::Candidate;
use crate::hunt::method::HuntMode;
use crate::hunt::plan::HuntPlan;
use crate::hunt::report::{DropReason, HuntReport, Scope};
use crate::hunt::scope::ScopeKind;
use crate::hunt::shard::{Shard, ShardPart};
use crate::hunt::workflow::Hunt;

const SEVERITIES: [&str; 5] = ["critical", "high", "medium", "low", "nit"];

fn thorough() -> HuntSettings {
    HuntSettings { effort: Effort::Thorough, ..HuntSettings::default() }
}

pub(super) fn plan(settings: HuntSettings, shards: usize) -> HuntPlan {
    let part =
        |file: usize| ShardPart { file: format!("f{file}.rs"), lines: Some((1, 30)), changed_lines: 1 + file % 4 };
    let shard = |number: usize| Shard {
        diff: format!("diff {number}"),
        surroundings: format!("around {number}"),
        parts: (3 * number..3 * number + 3).map(part).collect(),
    };
    let scope = Scope {
        kind: ScopeKind::Branch,
        label: "main...HEAD".into(),
        base_ref: None,
        base: None,
        head: "head".into(),
        files: Vec::new(),
        skipped: Vec::new(),
        uncommitted_left_out: Vec::new(),
    };
    HuntPlan {
        has_current_rules: true,
        mode: HuntMode::Jury,
        experiments: Default::default(),
        intent: String::new(),
        scope,
        settings,
        header: "# The change".into(),
        shards: (0..shards).map(shard).collect(),
        uncovered: Vec::new(),
        claims_room: 4000,
        warnings: Vec::new(),
        earlier: None,
        settled: Vec::new(),
        filed: Vec::new(),
        conversation: Default::default(),
        briefing: None,
        rules: Vec::new(),
        suggests: false,
    }
}

pub(super) fn new_record(journal: &Journal) -> RunLog<'_> {
    let log = journal.log("run");
    log.create(&NewRun { kind: RunKind::Hunt, title: "", branch: None, worktree: "".as_ref() }).unwrap();
    log
}

pub(super) fn report_of(hunt: &Hunt) -> HuntReport {
    hunt.report(RunTotals { run: Some("run".into()), ..RunTotals::default() })
}

/// A finder's answer. Each finding is (file, line, words, severity); line 0 is a place that does not exist.
fn findings(found: &[(&str, usize, &str, &str)]) -> CallResult {
    let bug = |(file, line, words, severity): &(&str, usize, &str, &str)| json!({"file": file, "line": line, "title": words, "description": "", "severity": severity});
    let location = |(file, line, ..): &(&str, usize, &str, &str)| {
        let excerpt = Excerpt { first_line: *line, lines: vec![format!("let value = step({});", line % 7)] };
        (*line > 0).then(|| Location { file: (*file).into(), line: Some(*line), side: DiffSide::Head, excerpt })
    };
    CallResult::Answered(Answer {
        work: None,
        opened: None,
        value: json!({"bugs": found.iter().map(bug).collect::<Vec<_>>()}),
        spots: found.iter().map(location).collect(),
    })
}

fn plain(value: Value) -> CallResult {
    CallResult::Answered(Answer::of(value))
}

fn vote(refuted: bool) -> CallResult {
    plain(json!({"refuted": refuted, "evidence": "f0.rs:1", "confidence": "high"}))
}

pub(super) fn random_result(call: &Call, rng: &mut Rng, failure_rate: f64) -> CallResult {
    if rng.f64() < failure_rate {
        return CallResult::Failed("scripted".into());
    }
    match call.role {
        Role::Vote => vote(rng.f64() < 0.25),
        Role::Rapid | Role::Deep => {
            let count = [0, 0, 0, 0, 1, 2, 5, 15][rng.usize(..8)];
            let topics = ["leak", "overflow", "race", "typo", "hang"];
            let finding = |_| {
                (
                    ["f0.rs", "f4.rs"][rng.usize(..2)],
                    rng.usize(..22),
                    topics[rng.usize(..5)],
                    SEVERITIES[rng.usize(..5)],
                )
            };
            findings(&(0..count).map(finding).collect::<Vec<_>>())
        }
        Role::Synthesis => {
            let group =
                |_| json!({"members": [rng.i64(-1..8), rng.i64(-1..8)], "title": "merged", "description": "merged"});
            plain(json!({"summary": "Bugs.", "groups": (0..4).map(group).collect::<Vec<_>>()}))
        }
        other => panic!("a hunt has no {other:?}"),
    }
}

#[derive(Default)]
struct Referee {
    asked: Vec<String>,
    /// For each candidate, each answered seat: refuted, upheld, or `None` for a failure.
    votes: BTreeMap<usize, BTreeMap<usize, Option<bool>>>,
    raw_findings: usize,
    finder_failed: bool,
    streak: usize,
    is_dry: bool,
    candidates: usize,
    /// The shards that an analyst was sent to.
    analysed: BTreeSet<u64>,
}

fn is_finder(call: &Call) -> bool {
    matches!(call.role, Role::Rapid | Role::Deep)
}

fn jury_of(call: &Call) -> usize {
    call.id.split('-').nth(1).unwrap().parse().unwrap()
}

impl Referee {
    fn see_calls(&mut self, open: &[std::sync::Arc<Call>], settings: &HuntSettings) {
        let finders = open.iter().filter(|call| is_finder(call)).count();
        assert!(
            if self.is_dry { finders <= settings.fleet } else { finders == settings.fleet },
            "a free slot is filled at once"
        );
        for call in open.iter().filter(|call| !self.asked.contains(&call.id)).collect::<Vec<_>>() {
            match call.role {
                Role::Rapid => {
                    assert!(!self.is_dry && !self.asked.iter().any(|id| id.starts_with("deep")), "scanners go first")
                }
                Role::Deep => {
                    let is_first = self.analysed.insert(call.subject["shard"].as_u64().unwrap());
                    assert!(is_first || !self.is_dry, "once the search is dry, only a shard with no analyst gets one")
                }
                Role::Synthesis => assert_eq!(open.len(), 1, "the synthesis waits for all else"),
                Role::Vote if call.seat.unwrap() >= settings.refutations => {
                    let so_far = self.votes.get(&jury_of(call)).expect("later seats wait for the first");
                    assert!(
                        so_far.values().filter(|vote| **vote == Some(true)).count() < settings.refutations,
                        "the dead get no more votes"
                    );
                }
                _ => {}
            }
            self.asked.push(call.id.clone());
        }
    }

    fn see_outcome(&mut self, call: &Call, result: &CallResult, events: &[Event], settings: &HuntSettings) {
        let value = result.parse::<Value>().ok().map(|(value, _)| value);
        if call.role == Role::Vote {
            self.votes
                .entry(jury_of(call))
                .or_default()
                .insert(call.seat.unwrap(), value.map(|vote| vote["refuted"] == true));
        } else if is_finder(call) {
            self.finder_failed |= value.is_none();
            let is_outdated = value.is_some() && call.subject["claimed"] != self.candidates;
            self.raw_findings += value.map_or(0, |value| value["bugs"].as_array().unwrap().len());
            let new = events.iter().find_map(|event| match event {
                Event::Harvested { finder, new, .. } if *finder == call.id => Some(*new),
                _ => None,
            });
            assert!(new <= Some(if call.role == Role::Deep { 3 } else { 12 }));
            self.candidates += new.unwrap_or(0);
            if call.role == Role::Deep {
                self.streak = if new > Some(0) { 0 } else { self.streak + usize::from(!is_outdated) };
                self.is_dry |= self.streak >= settings.dry_limit().unwrap();
            }
        }
    }

    fn see_report(&self, report: &HuntReport, hunt: &Hunt, shards: usize) {
        let settings = &hunt.plan.settings;
        let stats = &report.stats;
        let mut expected = [0, 0, 0];
        for seats in self.votes.values() {
            let refuted = seats.values().filter(|vote| **vote == Some(true)).count();
            let missing = settings.seats() - seats.values().flatten().count();
            expected[usize::from(refuted + missing >= settings.refutations)
                + usize::from(refuted >= settings.refutations)] += 1;
            let first_round_kills = seats.range(..settings.refutations).all(|(_, vote)| *vote == Some(true));
            if settings.jury_mode() == JuryMode::Full {
                assert_eq!(seats.len(), if first_round_kills { settings.refutations } else { settings.seats() });
            }
        }
        assert_eq!([stats.confirmed, report.undecided.len(), report.killed.len()], expected);
        assert_eq!(stats.voted + report.dropped.len(), self.raw_findings, "every finding is tried or listed");
        assert_eq!((stats.rapid_spawned, self.analysed.len()), (shards.max(3), shards));
        let confirmed = hunt.first_juries().filter(|it| it.case.verdict() == JuryVerdict::Confirmed);
        let statements = confirmed.map(|it| (&it.candidate.spot.file, it.candidate.spot.line, &it.candidate.title));
        let distinct = BTreeSet::from_iter(statements).len();
        assert_eq!(self.asked.contains(&"synthesis".to_owned()), distinct >= 2);

        let ids: Vec<_> =
            report.bugs.iter().flat_map(|bug| bug.merged.iter().map(|merged| &merged.id).chain([&bug.id])).collect();
        assert_eq!((ids.len(), BTreeSet::from_iter(&ids).len()), (distinct, distinct), "each survivor appears once");
        assert!(report.bugs.is_sorted_by_key(|bug| bug.severity));

        let candidates = &hunt.pool.candidates;
        assert!(
            candidates
                .iter()
                .skip(settings.jury_budget())
                .all(|late| SEVERITIES[..2].contains(&late.severity.to_string().as_str()))
        );
        let key = |line: Option<usize>| (line.unwrap() as f64 / 5.0).round() as usize;
        for (position, later) in candidates.iter().enumerate() {
            let holds = |earlier: &Candidate| {
                (&earlier.spot.file, &earlier.title) == (&later.spot.file, &later.title)
                    && key(earlier.spot.line).abs_diff(key(later.spot.line)) <= 1
                    && earlier.severity.is_at_least(later.severity)
            };
            assert!(!candidates[..position].iter().any(holds), "no duplicate is tried");
        }
        for dropped in report.dropped.iter().filter(|dropped| dropped.reason == DropReason::Duplicate) {
            let holder = &candidates[dropped.duplicate_of.as_ref().unwrap().candidate];
            assert!(
                holder.title == dropped.title && holder.severity.is_at_least(dropped.severity),
                "only a duplicate is dropped"
            );
        }

        if self.finder_failed || !report.undecided.is_empty() {
            assert_eq!(report.status, ReportStatus::Incomplete);
        } else if report.dropped.iter().all(|dropped| dropped.reason != DropReason::Surplus) {
            assert_eq!(report.status, ReportStatus::Complete);
        }
    }
}

fn any_settings() -> impl Strategy<Value = HuntSettings> {
    let varied = (1..7usize, 1..7usize, 1..4usize, 0..12usize, 1..5usize, any::<bool>()).prop_map(
        |(fleet, votes, refutations, verify_budget, dry_streak, thrifty)| {
            let jury = if thrifty { JuryMode::Thrifty } else { JuryMode::Full };
            HuntSettings {
                fleet,
                votes: Some(votes),
                refutations: refutations.min(votes),
                verify_budget: Some(verify_budget),
                dry_streak: Some(dry_streak),
                jury: Some(jury),
                ..thorough()
            }
        },
    );
    prop_oneof![Just(thorough()), varied]
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(150))]
    #[test]
    fn a_hunt_keeps_its_rules_and_replays_to_the_same_report(
        settings in any_settings(),
        shards in 1..6usize,
        failure_rate in prop::sample::select(vec![0.0, 0.0, 0.1, 0.4, 1.0]),
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let mut referee = Referee::default();
        let journal = Journal::in_memory().unwrap();
        let log = new_record(&journal);
        let rebuild = || JournaledWorkflow::rebuild(Hunt::new(plan(settings.clone(), shards)), log).unwrap();
        let mut journaled = rebuild();
        journaled.advance(&|_| ()).unwrap();
        while !journaled.open_calls().is_empty() {
            referee.see_calls(journaled.open_calls(), &settings);
            let mut arrived = journaled.open_calls().to_vec();
            rng.shuffle(&mut arrived);
            arrived.truncate([1, 1, 3, 9][rng.usize(..4)]);
            let results: Vec<_> = arrived.iter().map(|call| random_result(call, &mut rng, failure_rate)).collect();
            for (call, result) in arrived.iter().zip(&results) {
                log.add_to_inbox(&call.id, &Outcome { call: call.id.clone(), result: result.clone() }).unwrap();
            }
            // Now and then the process dies here: with the answers in the inbox, or numbered but not acted on.
            if rng.usize(..25) == 0 {
                if rng.bool() {
                    log.take_inbox::<Outcome>(log.row().unwrap().steps).unwrap();
                }
                journaled = rebuild();
            }
            let events = RefCell::new(Vec::new());
            journaled.advance(&|event| events.borrow_mut().push(event.clone())).unwrap();
            for (call, result) in arrived.iter().zip(&results) {
                referee.see_outcome(call, result, &events.borrow(), &settings);
            }
        }
        let report = report_of(&journaled.workflow);
        referee.see_report(&report, &journaled.workflow, shards);
        prop_assert_eq!(report_of(&rebuild().workflow), report);
    }
}

/// Steps a hunt with the given outcomes, and returns the calls that it then asks for.
fn answer(hunt: &mut Hunt, outcomes: Vec<(&str, CallResult)>) -> Vec<Call> {
    let outcomes: Vec<_> = outcomes.into_iter().map(|(call, result)| Outcome { call: call.into(), result }).collect();
    hunt.step(&outcomes)
        .effects
        .into_iter()
        .filter_map(|effect| if let Effect::Call(call) = effect { Some(call) } else { None })
        .collect()
}

fn started(settings: HuntSettings) -> (Hunt, Vec<Call>) {
    let mut hunt = Hunt::new(plan(settings, 1));
    let calls = answer(&mut hunt, Vec::new());
    (hunt, calls)
}

fn ids(calls: &[Call]) -> Vec<&str> {
    calls.iter().map(|call| call.id.as_str()).collect()
}

#[test]
fn scanners_split_the_files_and_analysts_start_at_the_weightiest() {
    let (_, calls) = started(HuntSettings { fleet: 7, ..thorough() });
    let pointed_at: Vec<_> = calls
        .iter()
        .map(|call| format!("{} {}", call.id, call.subject["parts"][0]["file"].as_str().unwrap()))
        .collect();
    assert_eq!(
        pointed_at,
        [
            "rapid-0 f0.rs",
            "rapid-1 f1.rs",
            "rapid-2 f2.rs",
            "deep-0 f2.rs",
            "deep-1 f1.rs",
            "deep-2 f0.rs",
            "deep-3 f2.rs"
        ]
    );
}

#[test]
fn a_jury_starts_while_the_search_goes_on_and_the_next_finder_knows_the_claim() {
    let (mut hunt, _) = started(thorough());
    let calls = answer(&mut hunt, vec![("rapid-1", findings(&[("f0.rs", 7, "leak", "low")]))]);
    assert_eq!(ids(&calls), ["deep-2", "vote-0-0", "vote-0-1"]);
    assert!(calls[0].prompt.task.contains("- f0.rs:7: leak"));
}

#[test]
fn findings_are_dropped_for_the_stated_reasons_most_severe_first() {
    let (mut hunt, _) = started(HuntSettings { verify_budget: Some(4), ..thorough() });
    let found = [
        ("f0.rs", 90, "over budget", "medium"),
        ("f0.rs", 8, "leak", "high"),
        ("f0.rs", 17, "leak", "high"),
        ("f0.rs", 18, "leak", "high"),
        ("f0.rs", 10, "race", "high"),
        ("f0.rs", 11, "hang", "high"),
        ("f0.rs", 12, "fourth at one key", "high"),
        ("f1.rs", 8, "leak", "high"),
        ("f0.rs", 0, "invented", "critical"),
    ];
    answer(&mut hunt, vec![("rapid-0", findings(&found))]);
    let dropped: Vec<_> = hunt
        .pool
        .dropped
        .iter()
        .map(|d| (d.line.unwrap(), d.reason, d.duplicate_of.as_ref().map(|holder| holder.candidate)))
        .collect();
    let duplicate = |line| (line, DropReason::Duplicate, Some(0));
    assert_eq!(dropped, [(0, DropReason::BadLocation, None), duplicate(17), (90, DropReason::Budget, None)]);
    assert_eq!(hunt.pool.candidates.len(), 6);
}

/// Runs a hunt with one finder and one juror at a time, in which every finding in `found` is confirmed.
fn confirming(found: &[(&str, usize, &str, &str)]) -> (Hunt, Vec<Call>) {
    let (mut hunt, mut open) =
        started(HuntSettings { fleet: 1, votes: Some(1), refutations: 1, dry_streak: Some(1), ..thorough() });
    let mut asked = Vec::new();
    while let Some(call) = open.pop() {
        let result = match call.role {
            Role::Vote => Some(vote(false)),
            Role::Rapid | Role::Deep => Some(findings(if call.id == "rapid-0" { found } else { &[] })),
            _ => None,
        };
        open.extend(result.into_iter().flat_map(|result| answer(&mut hunt, vec![(&call.id, result)])));
        asked.push(call);
    }
    (hunt, asked)
}

#[test]
fn a_group_takes_the_place_of_its_most_severe_member_and_the_unnamed_stand_alone() {
    let (mut hunt, _) =
        confirming(&[("f0.rs", 1, "leak", "low"), ("f1.rs", 2, "race", "critical"), ("f2.rs", 3, "hang", "medium")]);
    answer(
        &mut hunt,
        vec![(
            "synthesis",
            plain(json!({"summary": "Two.", "groups": [{"members": [2, 0], "title": "both", "description": "d"}]})),
        )],
    );
    let report = report_of(&hunt);
    let bugs: Vec<_> = report
        .bugs
        .iter()
        .map(|bug| format!("{} {} {} +{}", bug.severity, bug.file, bug.title, bug.merged.len()))
        .collect();
    assert_eq!(bugs, ["critical f1.rs both +1", "medium f2.rs hang +0"]);
    assert_eq!((report.summary.as_str(), report.stats.confirmed, report.stats.after_semantic_dedup), ("Two.", 3, 2));
}

#[test]
fn an_id_follows_the_code_and_not_the_line_or_the_wording() {
    let id = |file, line, words| report_of(&confirming(&[(file, line, words, "low")]).0).bugs[0].id.clone();
    // `findings` puts the same code on lines that are seven apart.
    assert_eq!(id("f0.rs", 1, "leak"), id("f0.rs", 8, "race"));
    assert_ne!(id("f0.rs", 1, "leak"), id("f0.rs", 2, "leak"));
    assert_ne!(id("f0.rs", 1, "leak"), id("f1.rs", 1, "leak"));
}

#[test]
fn a_run_is_stale_if_it_would_ask_something_else_but_not_if_only_its_wording_changed() {
    let journal = Journal::in_memory().unwrap();
    let log = new_record(&journal);
    let original = plan(thorough(), 1);
    JournaledWorkflow::rebuild(Hunt::new(original.clone()), log).unwrap().advance(&|_| ()).unwrap();
    let refusal = |plan| JournaledWorkflow::rebuild(Hunt::new(plan), log).err().map(|error| error.code);
    assert_eq!(refusal(HuntPlan { header: "Reworded".into(), ..original }), None);
    assert_eq!(refusal(plan(HuntSettings { fleet: 4, ..thorough() }, 1)), Some(Code::RunStale));
    assert_eq!(refusal(plan(thorough(), 2)), Some(Code::RunStale));
}

#[test]
fn each_role_is_prompted_as_reviewed() {
    let (_, asked) = confirming(&[("f0.rs", 1, "leak", "low"), ("f1.rs", 2, "race", "high")]);
    let prompts =
        ["rapid-0", "deep-0", "vote-0-0", "synthesis"].map(|id| asked.iter().find(|call| call.id == id).unwrap());
    let tasks = prompts.map(|call| format!("{}\n\n{}", call.prompt.task, call.schema));
    insta::assert_snapshot!("prompts", format!("{}\n\n{}", prompts[0].prompt.context, tasks.join("\n\n----\n\n")));
}
