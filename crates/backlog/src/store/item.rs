//! A backlog item or proposal, and how its Markdown file is parsed and written.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding::{self, Severity};
use clap::ValueEnum;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::front_matter::{self, ParseResult, scalar};
use super::identity::{self, place_in_alias};

const VERSION: u32 = 1;
pub(super) const ANCHOR: &str = "code_anchor";
pub(super) const STATED_PRIORITY: &str = "stated_priority";
pub(super) const CLOSED_AT: &str = "closed_at";

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Item {
    pub id: String,
    /// The id that the finding has in the hunt's report, if a hunt filed it. It names the item too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    pub title: String,
    pub status: ItemStatus,
    #[serde(rename = "type")]
    pub kind: String,
    pub area: String,
    /// The priority, which is null for a proposal.
    pub priority: Option<Priority>,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub provenance: Provenance,
    pub created: Option<String>,
    /// The id of the item that was kept in its place, if the finding was filed twice.
    pub duplicate_of: Option<String>,
    /// Why it was closed or reopened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The item's own file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// References that name the same finding as `provenance.ref` does.
    #[serde(skip)]
    pub aliases: Vec<String>,
    /// A hash of the code at the item's line, by which the line is found again after it moves.
    #[serde(skip)]
    pub anchor: Option<String>,
    /// A hash of its file, by which a change is refused if the file is no longer the one that the user read.
    #[serde(skip)]
    pub stamp: String,
    /// The first line of its body.
    #[serde(skip)]
    pub summary: String,
    /// The priority that came from the finding's severity. If `priority` differs, a person has changed it.
    #[serde(skip)]
    stated_priority: Option<Priority>,
    #[serde(skip)]
    closed_at: Option<Timestamp>,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    #[serde(alias = "Source", alias = "SOURCE")]
    pub source: Option<String>,
    #[serde(rename = "ref", alias = "Ref", alias = "REF")]
    pub reference: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ItemStatus {
    Open,
    #[value(alias = "in_progress", alias = "in progress")]
    InProgress,
    Blocked,
    Deferred,
    #[value(alias = "closed", alias = "fixed")]
    Done,
    #[value(alias = "wontfix")]
    Dropped,
    Proposed,
    Rejected,
}

impl ItemStatus {
    /// Whether the item is work that is still to do.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::InProgress | Self::Blocked | Self::Deferred)
    }

    pub fn is_proposal(self) -> bool {
        matches!(self, Self::Proposed | Self::Rejected)
    }

    /// Whether the item is done or dropped, or the proposal rejected.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Dropped | Self::Rejected)
    }

    /// Returns the folder for items with this status, relative to `.bugjury/`.
    pub(super) fn folder(self) -> &'static str {
        match self {
            Self::Open | Self::InProgress | Self::Blocked | Self::Deferred => "backlog/items",
            Self::Done | Self::Dropped => "backlog/archive",
            Self::Proposed => "proposals",
            Self::Rejected => "proposals/rejected",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Priority {
    #[value(alias = "critical", alias = "0")]
    P0,
    #[value(alias = "high", alias = "1")]
    P1,
    #[value(alias = "medium", alias = "2")]
    P2,
    #[value(alias = "low", alias = "3")]
    P3,
}

impl From<Severity> for Priority {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Critical => Self::P0,
            Severity::High => Self::P1,
            Severity::Medium => Self::P2,
            Severity::Low | Severity::Nit => Self::P3,
        }
    }
}

bugjury_core::display_as_in_json!(ItemStatus, Priority);

/// An item that is not written yet. With no priority, it is a proposal.
#[derive(Clone, Debug, Default)]
pub struct ItemDraft {
    pub title: String,
    pub priority: Option<Priority>,
    pub kind: String,
    pub area: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub provenance: Provenance,
    pub aliases: Vec<String>,
    /// Extra ids and references under which it may be known already. They are looked up, but not stored.
    pub lookup_keys: Vec<String>,
    /// The item's body, in Markdown.
    pub body: String,
    /// The anchor of its line. If it is `None`, the anchor is taken from the working tree.
    pub anchor: Option<String>,
    /// Whether it comes from a finding, as opposed to being added by a person.
    pub is_from_finding: bool,
    /// When the finding was stated. `None` means the present.
    pub stated_at: Option<Timestamp>,
    /// Whether it is about commits other than the one that is checked out.
    pub is_of_other_commits: bool,
}

impl ItemDraft {
    pub(super) fn text(&self, id: &str, today: &str) -> String {
        let status = if self.priority.is_some() { ItemStatus::Open } else { ItemStatus::Proposed };
        let fields = [
            ("id", Some(scalar(id))),
            ("schema_version", Some(VERSION.to_string())),
            ("title", Some(scalar(&self.title))),
            ("status", Some(status.to_string())),
            ("priority", self.priority.map(|priority| priority.to_string())),
            ("type", Some(scalar(&self.kind))),
            ("area", Some(scalar(&self.area))),
            ("file", self.file.as_deref().map(scalar)),
            ("line", self.line.map(|line| line.to_string())),
            ("provenance", Some(self.provenance.yaml())),
            ("aliases", (!self.aliases.is_empty()).then(|| list(&self.aliases))),
            (STATED_PRIORITY, self.priority.filter(|_| self.is_from_finding).map(|priority| priority.to_string())),
            (ANCHOR, self.anchor.as_deref().map(scalar)),
            ("created", Some(today.to_owned())),
        ];
        let line = |(key, value): (&str, Option<String>)| Some(format!("{key}: {}\n", value?).replace(": \n", ":\n"));
        let body = if self.body.is_empty() { String::new() } else { format!("\n{}\n", self.body.trim_end()) };
        format!("---\n{}---\n{body}", fields.into_iter().filter_map(line).collect::<String>())
    }
}

impl Provenance {
    pub(super) fn yaml(&self) -> String {
        let [source, reference] =
            [&self.source, &self.reference].map(|text| text.as_deref().map_or("null".into(), scalar));
        format!("\n  source: {source}\n  ref: {reference}")
    }
}

pub(super) fn list(texts: &[String]) -> String {
    texts.iter().map(|text| format!("\n  - {}", scalar(text))).collect()
}

/// The front matter as it was typed. Every value is read as text, so that `title: 404` and `line: "7"` both work.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatterFields {
    id: Option<String>,
    schema_version: Option<String>,
    title: Option<String>,
    status: Option<String>,
    priority: Option<String>,
    r#type: Option<String>,
    area: Option<String>,
    file: Option<String>,
    line: Option<String>,
    provenance: Option<Provenance>,
    aliases: Option<Vec<String>>,
    duplicate_of: Option<String>,
    created: Option<String>,
    code_anchor: Option<String>,
    stated_priority: Option<String>,
    closed_at: Option<String>,
    /// People and other programs write this key too, so it may have any shape.
    reason: serde_json::Value,
}

impl Item {
    /// Parses an item's file. `default_status` is used if the file states no status.
    pub(super) fn parse(path: &Path, file: &str, default_status: ItemStatus) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: Option<String>,
        }
        let fields = front_matter::read::<FrontMatterFields>(file);
        // A newer format may give our keys other shapes, and is still to be refused as newer.
        let version = match &fields {
            Ok(fields) => fields.schema_version.clone(),
            Err(_) => front_matter::read::<Versioned>(file).ok().and_then(|versioned| versioned.schema_version),
        };
        if let Some(newer) = version.filter(|version| version.parse().is_ok_and(|number: f64| number > VERSION.into()))
        {
            let message =
                format!("{} has format {newer}, and this bugjury knows {VERSION}. Upgrade bugjury.", path.display());
            return Err(Error::new(Code::FormatTooNew, message));
        }
        fields.and_then(|fields| Self::of(path, fields, file, default_status)).map_err(|why| invalid(path, &why))
    }

    fn of(path: &Path, fields: FrontMatterFields, file: &str, default_status: ItemStatus) -> ParseResult<Self> {
        let body = front_matter::body(file);
        let non_blank =
            |field: Option<String>| field.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let status = non_blank(fields.status).map_or(Ok(default_status), |word| parse_enum("status", &word))?;
        let priority = non_blank(fields.priority).map(|word| parse_enum("priority", &word)).transpose()?;
        let line =
            non_blank(fields.line).map(|line| line.parse().map_err(|_| format!("its line, `{line}`, is not a number")));
        let provenance = fields.provenance.unwrap_or_default();
        Ok(Self {
            finding: provenance.reference.as_deref().and_then(identity::finding_id).map(str::to_owned),
            id: non_blank(fields.id).unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into()),
            title: fields.title.filter(|title| !title.trim().is_empty()).ok_or("it has no title")?,
            status,
            kind: non_blank(fields.r#type).map_or("fix".into(), |kind| kind.to_lowercase()),
            area: non_blank(fields.area).map_or("general".into(), |area| area.to_lowercase()),
            priority: priority.or((!status.is_proposal()).then_some(Priority::P2)),
            file: non_blank(fields.file),
            line: line.transpose()?,
            provenance,
            created: non_blank(fields.created),
            duplicate_of: non_blank(fields.duplicate_of),
            reason: non_blank(fields.reason.as_str().map(str::to_owned)),
            stamp: format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(file)),
            path: path.to_owned(),
            aliases: fields.aliases.unwrap_or_default(),
            anchor: non_blank(fields.code_anchor).or_else(|| anchor_in(body)),
            summary: body.trim_start().lines().next().unwrap_or_default().to_owned(),
            stated_priority: non_blank(fields.stated_priority).and_then(|word| parse_enum("priority", &word).ok()),
            closed_at: non_blank(fields.closed_at).and_then(|time| time.parse().ok()),
        })
    }

    /// Returns the id to show a person: the finding's if it has one, so that it is the same everywhere.
    pub fn name(&self) -> &str {
        self.finding.as_deref().filter(|_| self.duplicate_of.is_none()).unwrap_or(&self.id)
    }

    /// Returns the ids of the hunts' findings that it stands for: its own, and those that were merged into it.
    pub fn finding_ids(&self) -> impl Iterator<Item = &str> {
        self.provenance.reference.iter().chain(&self.aliases).filter_map(|reference| identity::finding_id(reference))
    }

    pub(super) fn former_places(&self) -> impl Iterator<Item = (Option<&str>, Option<usize>)> {
        self.aliases.iter().filter_map(|alias| place_in_alias(alias))
    }

    fn written_at(&self) -> Option<Timestamp> {
        self.path.metadata().and_then(|metadata| metadata.modified()).ok()?.try_into().ok()
    }

    /// Whether the item's file was written after `time`. `None` means the present, so it gives false.
    pub(super) fn was_written_after(&self, time: Option<Timestamp>) -> bool {
        time.is_some() && self.written_at() > time
    }

    /// Whether the item was closed after `time`. If a person closed it by editing it, the time of its file is used.
    pub(super) fn was_closed_after(&self, time: Option<Timestamp>) -> bool {
        time.is_some() && self.closed_at.or_else(|| self.written_at()) > time
    }

    /// Whether its priority is still the one that a finding gave it.
    pub(super) fn has_stated_priority(&self) -> bool {
        if self.stated_priority.is_some() {
            return self.stated_priority == self.priority;
        }
        // An older item has no `stated_priority`. If a sweep filed it, its body quotes the statement with its severity.
        let words: &[&str] = match self.priority {
            Some(Priority::P1) => &["high", "major", "important", "p1"],
            Some(Priority::P2) => &["medium", "med", "moderate", "p2"],
            Some(Priority::P3) => &["low", "minor", "nit", "nitpick", "p3"],
            Some(Priority::P0) | None => &[],
        };
        let is_captured =
            self.provenance.source.as_ref().is_some_and(|source| source.starts_with("auto-finding-sweep"));
        let body = self.body().unwrap_or_default();
        let title = identity::normalise(&self.title);
        let mut statements =
            body.lines().map(identity::normalise).filter(|line| line.contains(&title) || line.starts_with("severity"));
        is_captured && statements.any(|line| line.replace(&title, "").split(' ').any(|word| words.contains(&word)))
    }
}

/// Computes an anchor from the body of an item that a hunt filed, which shows the code with the line marked.
fn anchor_in(body: &str) -> Option<String> {
    let block =
        body.lines().skip_while(|line| !line.starts_with("```")).skip(1).take_while(|line| !line.starts_with("```"));
    let numbered = block
        .map_while(|line| line.split_once(" |").filter(|(number, _)| number.ends_with(|c: char| c.is_ascii_digit())));
    let (marks, code): (Vec<_>, Vec<_>) = numbered.map(|(number, code)| (number.starts_with('>'), code)).unzip();
    Some(finding::anchor(&code, marks.iter().position(|is_marked| *is_marked)?))
}

fn parse_enum<T: ValueEnum + std::fmt::Display>(key: &str, word: &str) -> ParseResult<T> {
    T::from_str(word, true).map_err(|_| {
        let known: Vec<_> = T::value_variants().iter().map(T::to_string).collect();
        format!("its {key}, `{word}`, is none of {}", known.join(", "))
    })
}

pub fn invalid(path: &Path, why: &str) -> Error {
    Error::new(Code::ItemInvalid, format!("Could not use {}: {why}. It is left as it is; correct it.", path.display()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(matter: &str) -> Result<Item> {
        Item::parse(Path::new("a/note.md"), &format!("---\n{matter}\n---\n"), ItemStatus::Open)
    }

    #[test]
    fn what_people_type_reads_as_they_mean_it() {
        let item =
            parse("Title: Crash: empty cart, see #12\nSTATUS: In Progress\npriority:\u{a0}p1\nline: '7'").unwrap();
        assert_eq!(
            (&*item.id, &*item.title, item.status, item.priority, item.line),
            ("note", "Crash: empty cart, see #12", ItemStatus::InProgress, Some(Priority::P1), Some(7))
        );
        for title in ["007", "true", "1e3", "`a` fails", "[ui] slow", "*args is lost", "These cases:"] {
            assert_eq!(parse(&format!("title: {title}")).unwrap().title, title);
        }
    }

    #[test]
    fn a_file_that_cannot_be_read_says_why() {
        for (matter, code, why) in [
            ("title: a\nstatus: dnoe", Code::ItemInvalid, "`dnoe`, is none of open,"),
            ("status: open", Code::ItemInvalid, "no title"),
            ("title: a\nstatus: open\nStatus: done", Code::ItemInvalid, "`status` twice"),
            ("<<<<<<< HEAD\ntitle: a", Code::ItemInvalid, "merge conflict"),
            ("schema_version: 2\ntitle: {en: a}\nfile: [a, b]", Code::FormatTooNew, "format 2"),
        ] {
            let error = parse(matter).unwrap_err();
            assert!(error.code == code && error.message.contains(why), "{error}");
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(3000))]
        #[test]
        fn any_title_survives_a_write_and_a_read(
            title in r#"(\n---\n|\nstatus: done|: | #|null|No|~|0x1|\\|"|'|\r|\u{85}|\u{feff}|[ -~]|[a-z ]{3}|(?s:.)){1,12}"#
        ) {
            prop_assume!(!title.trim().is_empty());
            let provenance = Provenance { source: Some(title.clone()), reference: None };
            let draft = ItemDraft { title: title.clone(), body: title.clone(), provenance, ..ItemDraft::default() };
            let edited = front_matter::set(&draft.text("a", "2026-01-01"), "reason", &scalar(&title)).unwrap();
            let item = Item::parse(Path::new("a.md"), &edited, ItemStatus::Open).unwrap();
            prop_assert_eq!((item.title, item.status, item.provenance), (title, ItemStatus::Proposed, draft.provenance));
        }
    }
}
