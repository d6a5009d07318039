//! From flags, settings and keys to models.

use super::catalogue::{CATALOGUE, DEFAULT_CONTEXT};
use super::{Model, Models, Vendor};
use crate::agent::Tier;
use crate::config::ModelSettings;
use crate::error::{Code, Error, Result};

const SPECS: &str = "Use anthropic[:MODEL], openai[:MODEL] or host.";

/// A model as the user wrote it, and where.
#[derive(Clone, Debug)]
pub struct Choice {
    pub spec: String,
    pub setting: String,
}

/// The models, and why these. `explicit` sets every role; `has_key` says which vendors can be used unasked.
pub fn choose(
    explicit: Option<&Choice>,
    settings: &ModelSettings,
    has_key: impl Fn(Vendor) -> bool,
) -> Result<(Models, String)> {
    let configured = |spec: &String, key| Choice { spec: spec.clone(), setting: format!("[models] {key}") };
    let by_key = || {
        let (vendor, spec) = [(Vendor::Anthropic, "anthropic"), (Vendor::OpenAi, "openai")]
            .into_iter()
            .find(|(vendor, _)| has_key(*vendor))?;
        Some(Choice { spec: spec.into(), setting: vendor.key_variable().into() })
    };
    let main = explicit.cloned().or_else(|| settings.deep.as_ref().map(|spec| configured(spec, "deep"))).or_else(by_key).ok_or_else(|| {
        Error::new(
            Code::NoModel,
            "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY; or name a server with OPENAI_BASE_URL and \
             --model openai:MODEL; or, inside a coding agent, pass --model host. --dry-run needs no model.",
        )
    })?;
    let fast = settings.fast.as_ref().filter(|_| explicit.is_none()).map(|spec| configured(spec, "fast"));
    let jury = settings.jury.iter().filter(|_| explicit.is_none()).map(|spec| configured(spec, "jury"));
    let models = Models {
        fast: fast.as_ref().unwrap_or(&main).model(Tier::Fast, settings)?,
        deep: main.model(Tier::Deep, settings)?,
        jury: jury.map(|choice| choice.model(Tier::Deep, settings)).collect::<Result<_>>()?,
    };
    Ok((models, format!("{} is set", main.setting)))
}

/// As `choose`, but with nothing set up it takes Anthropic's defaults, which is enough for an estimate.
pub fn estimate_defaults(
    explicit: Option<&Choice>,
    settings: &ModelSettings,
    has_key: impl Fn(Vendor) -> bool,
) -> Result<Models> {
    let explicit = explicit.filter(|choice| choice.spec != "none");
    Ok(choose(explicit, settings, |vendor| {
        has_key(vendor) || (vendor == Vendor::Anthropic && !has_key(Vendor::OpenAi))
    })?
    .0)
}

impl Choice {
    fn model(&self, tier: Tier, settings: &ModelSettings) -> Result<Model> {
        let refuse = |code, why: &str| Err(Error::new(code, format!("{} is `{}`, {why}", self.setting, self.spec)));
        let (backend, id) =
            self.spec.trim().split_once(':').map_or((self.spec.trim(), None), |(backend, id)| (backend, Some(id)));
        let vendor = match (backend, id) {
            (_, Some("")) => return refuse(Code::ModelInvalid, &format!("with no model after the colon. {SPECS}")),
            ("anthropic", _) => Some(Vendor::Anthropic),
            ("openai", _) => Some(Vendor::OpenAi),
            (Model::HOST, None) => None,
            ("none", None) => {
                return refuse(
                    Code::NoModel,
                    "but this needs a model. --dry-run shows what can be computed without one.",
                );
            }
            _ => return refuse(Code::ModelInvalid, &format!("which names no back end of this version. {SPECS}")),
        };
        let mut listings = CATALOGUE.iter().filter(|listing| Some(listing.vendor) == vendor);
        let listing = listings.find(|listing| id.map_or(listing.default_for == Some(tier), |id| id == listing.id));
        Ok(Model {
            vendor,
            id: id.or(listing.map(|listing| listing.id)).unwrap_or(backend).to_owned(),
            setting: self.setting.clone(),
            context: settings.context.or(listing.map(|listing| listing.context)).unwrap_or(DEFAULT_CONTEXT),
            price: listing.map(|listing| listing.price),
            base_url: None,
            has_tools: true,
            slots: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flag(spec: &str) -> Choice {
        Choice { spec: spec.into(), setting: "--model".into() }
    }

    #[test]
    fn an_anthropic_key_comes_before_an_openai_key() {
        let chosen = |has_key: fn(Vendor) -> bool| {
            choose(None, &ModelSettings::default(), has_key).map(|(models, why)| format!("{models}: {why}"))
        };
        assert_eq!(
            chosen(|_| true).unwrap(),
            "anthropic:claude-haiku-4-5-20251001 (fast), anthropic:claude-sonnet-5 (deep): ANTHROPIC_API_KEY is set"
        );
        assert_eq!(
            chosen(|v| v == Vendor::OpenAi).unwrap(),
            "openai:gpt-5.6-luna (fast), openai:gpt-5.6-terra (deep): OPENAI_API_KEY is set"
        );
        assert_eq!(chosen(|_| false).unwrap_err().code, Code::NoModel);
    }

    #[test]
    fn seats_rotate_through_the_jury_unless_a_flag_sets_every_role() {
        let settings = ModelSettings { jury: vec!["openai:a".into(), "anthropic:b".into()], ..Default::default() };
        let seats = |explicit| {
            (0..3)
                .map(|seat| choose(explicit, &settings, |_| true).unwrap().0.at_seat(seat).id.clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(seats(None), ["a", "b", "a"]);
        assert_eq!(seats(Some(&flag("openai:qwen3:8b"))), ["qwen3:8b"; 3]);
    }

    #[test]
    fn a_model_outside_the_table_has_no_price_and_the_default_context() {
        let model = flag("openai:mine").model(Tier::Deep, &ModelSettings::default()).unwrap();
        assert_eq!((model.price, model.context), (None, 128_000));
    }

    #[test]
    fn a_bad_spec_names_its_setting() {
        for spec in ["gpt-5", "openai:", "host:x"] {
            let error = flag(spec).model(Tier::Deep, &ModelSettings::default()).unwrap_err();
            assert!(error.code == Code::ModelInvalid && error.message.starts_with("--model is"), "{error}");
        }
    }
}
