//! Chooses the models for a run from flags, settings and keys.

use bugjury_core::config::ModelSettings;
use bugjury_core::error::{Code, Error, Result};

use super::catalogue::{CATALOGUE, CLAUDE_CONTEXT, DEFAULT_CONTEXT, DEFAULT_LOCAL_MODEL, LOCAL_CONTEXT};
use super::endpoint::has_key;
use super::models::{Model, Models, Program};
use super::protocol::{PROVIDERS, Provider, provider_named};
use crate::call::Tier;

/// Returns the advice that is shown when a model's name cannot be used.
fn known_specs() -> String {
    let providers: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
    format!("Use {}, claude, codex or local, each with an optional :MODEL; or host.", providers.join(", "))
}

/// A model's name as the user wrote it, and the flag, variable or setting that it came from.
#[derive(Clone, Debug)]
pub struct ModelChoice {
    pub spec: String,
    pub setting: String,
}

/// Returns the models to use and the reason for the choice. `explicit` sets the model of every role. `default_choice`
/// supplies a model and a reason if nothing names one.
pub fn choose(
    explicit: Option<&ModelChoice>,
    settings: &ModelSettings,
    default_choice: impl FnOnce() -> Result<(ModelChoice, String)>,
) -> Result<(Models, String)> {
    let configured = |spec: &String, key| ModelChoice { spec: spec.clone(), setting: format!("[models] {key}") };
    let named = explicit.cloned().or_else(|| settings.deep.as_ref().map(|spec| configured(spec, "deep")));
    let (main, reason) = named.map_or_else(default_choice, |choice| Ok(with_reason(choice)))?;
    let fast = settings.fast.as_ref().filter(|_| explicit.is_none()).map(|spec| configured(spec, "fast"));
    let jury = settings.jury.iter().filter(|_| explicit.is_none()).map(|spec| configured(spec, "jury"));
    let models = Models {
        fast: fast.as_ref().unwrap_or(&main).model(Tier::Fast, settings)?,
        deep: main.model(Tier::Deep, settings)?,
        jury: jury.map(|choice| choice.model(Tier::Deep, settings)).collect::<Result<_>>()?,
    };
    Ok((models, reason))
}

fn with_reason(choice: ModelChoice) -> (ModelChoice, String) {
    let reason = format!("{} is set", choice.setting);
    (choice, reason)
}

/// Chooses the first provider whose key is set.
pub fn by_key(has_key: impl Fn(&Provider) -> bool) -> Option<(ModelChoice, String)> {
    let provider = PROVIDERS.iter().find(|provider| has_key(provider))?;
    Some(with_reason(ModelChoice { spec: provider.name.into(), setting: provider.key_variable.into() }))
}

/// Chooses models for a cost estimate. If no model is named and no key is set, it takes the first provider's defaults.
pub fn estimate_defaults(explicit: Option<&ModelChoice>, settings: &ModelSettings) -> Result<Models> {
    let first = || with_reason(ModelChoice { spec: PROVIDERS[0].name.into(), setting: String::new() });
    let default_choice = || Ok(by_key(has_key).unwrap_or_else(first));
    Ok(choose(explicit.filter(|choice| choice.spec != "none"), settings, default_choice)?.0)
}

impl ModelChoice {
    fn model(&self, tier: Tier, settings: &ModelSettings) -> Result<Model> {
        let refuse = |code, why: &str| Err(Error::new(code, format!("{} is `{}`, {why}", self.setting, self.spec)));
        let spec = self.spec.trim();
        let (backend, id) = spec.split_once(':').map_or((spec, None), |(backend, id)| (backend, Some(id)));
        let (provider, program) = match (backend, id) {
            (_, Some("")) => {
                return refuse(Code::ModelInvalid, &format!("with no model after the colon. {}", known_specs()));
            }
            _ if provider_named(backend).is_some() => (Some(backend), None),
            ("claude", _) => (None, Some(Program::Claude)),
            ("codex", _) => (None, Some(Program::Codex)),
            ("local", _) => (None, Some(Program::Local)),
            (Model::HOST, None) => (None, None),
            ("none", None) => {
                return refuse(
                    Code::NoModel,
                    "but this needs a model. --dry-run shows what can be computed without one.",
                );
            }
            _ => {
                return refuse(
                    Code::ModelInvalid,
                    &format!("which names no back end of this version. {}", known_specs()),
                );
            }
        };
        let priced_by = provider.or((program == Some(Program::Codex) && id.is_some()).then_some("openai"));
        let mut entries = CATALOGUE.iter().filter(|entry| Some(entry.provider) == priced_by);
        let entry = entries.find(|entry| id.map_or(entry.default_for == Some(tier), |id| id == entry.id));
        let (default_id, context) = match (entry, program) {
            (Some(entry), _) => (entry.id, entry.context),
            (_, Some(Program::Claude)) => (if tier == Tier::Fast { "haiku" } else { "sonnet" }, CLAUDE_CONTEXT),
            (_, Some(Program::Codex)) => ("", DEFAULT_CONTEXT),
            (_, Some(Program::Local)) => (DEFAULT_LOCAL_MODEL, LOCAL_CONTEXT),
            (None, None) => (backend, DEFAULT_CONTEXT),
        };
        Ok(Model {
            provider: provider.map(str::to_owned),
            program,
            id: id.unwrap_or(default_id).to_owned(),
            setting: self.setting.clone(),
            context: settings.context.unwrap_or(context),
            price: entry.map(|entry| entry.price),
            base_url: None,
            has_tools: true,
            slots: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flag(spec: &str) -> ModelChoice {
        ModelChoice { spec: spec.into(), setting: "--model".into() }
    }

    #[test]
    fn an_anthropic_key_comes_before_an_openai_key() {
        let chosen = |has_key: fn(&Provider) -> bool| {
            choose(None, &ModelSettings::default(), || by_key(has_key).ok_or(Error::new(Code::NoModel, "")))
                .map(|(models, why)| format!("{models}: {why}"))
        };
        assert_eq!(
            chosen(|_| true).unwrap(),
            "anthropic:claude-haiku-4-5-20251001 (fast), anthropic:claude-sonnet-5 (deep): ANTHROPIC_API_KEY is set"
        );
        assert_eq!(
            chosen(|provider| provider.name == "openai").unwrap(),
            "openai:gpt-5.6-luna (fast), openai:gpt-5.6-terra (deep): OPENAI_API_KEY is set"
        );
        assert_eq!(chosen(|_| false).unwrap_err().code, Code::NoModel);
    }

    #[test]
    fn seats_rotate_through_the_jury_unless_a_flag_sets_every_role() {
        let settings = ModelSettings { jury: vec!["openai:a".into(), "anthropic:b".into()], ..Default::default() };
        let seats = |explicit| {
            (0..3)
                .map(|seat| {
                    choose(explicit, &settings, || Ok(with_reason(flag("anthropic"))))
                        .unwrap()
                        .0
                        .at_seat(seat)
                        .id
                        .clone()
                })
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
