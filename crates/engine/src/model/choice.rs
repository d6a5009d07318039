//! Chooses the models for a run from flags, settings and keys.

use bugjury_core::config::{ByRole, ModelSettings, ReasoningEffort};
use bugjury_core::error::{Code, Error, Result};

use super::catalogue::{self, CLAUDE_CONTEXT, CatalogueEntry, DEFAULT_CONTEXT, DEFAULT_LOCAL_MODEL, LOCAL_CONTEXT};
use super::models::{Model, Models, PLAIN_OUTPUT_TOKENS, Program};
use super::provider::{BUILT_IN_PROVIDERS, BuiltInProvider};

#[derive(Clone, Copy, PartialEq)]
enum ModelRole {
    Fast,
    Deep,
    Jury,
}

impl ModelRole {
    fn value_in<T: Copy>(self, setting: &ByRole<T>) -> Option<T> {
        match self {
            Self::Fast => setting.fast,
            Self::Deep => setting.deep,
            Self::Jury => setting.jury,
        }
    }

    /// Jurors get the same effort as deep finders, since a different one would cost them the prompt cache.
    fn default_effort(self) -> ReasoningEffort {
        if self == Self::Fast { ReasoningEffort::Low } else { ReasoningEffort::Medium }
    }
}

/// Returns the advice that is shown when a model's name cannot be used.
fn known_specs(settings: &ModelSettings) -> String {
    let built_in: Vec<_> = BUILT_IN_PROVIDERS.iter().map(|provider| provider.name).collect();
    let configured = settings.provider_names.iter().filter(|name| BuiltInProvider::named(name).is_none());
    format!(
        "Use {}, claude, codex or local, each with an optional :MODEL; {}or host. [providers] in your own config adds \
         others.",
        built_in.join(", "),
        configured.map(|name| format!("{name}:MODEL; ")).collect::<String>()
    )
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
    let mut models = Models {
        fast: fast.as_ref().unwrap_or(&main).model(ModelRole::Fast, settings)?,
        deep: main.model(ModelRole::Deep, settings)?,
        jury: jury.map(|choice| choice.model(ModelRole::Jury, settings)).collect::<Result<_>>()?,
    };
    let main_as_juror = main.model(ModelRole::Jury, settings)?;
    if models.jury.is_empty() && main_as_juror != models.deep {
        models.jury.push(main_as_juror);
    }
    Ok((models, reason))
}

fn with_reason(choice: ModelChoice) -> (ModelChoice, String) {
    let reason = format!("{} is set", choice.setting);
    (choice, reason)
}

/// Chooses the first provider whose key is set. `variable_with_key` names the variable that holds a provider's key.
pub fn by_key(variable_with_key: impl Fn(&BuiltInProvider) -> Option<&'static str>) -> Option<(ModelChoice, String)> {
    let (provider, variable) = BUILT_IN_PROVIDERS.iter().find_map(|it| Some((it, variable_with_key(it)?)))?;
    Some(with_reason(ModelChoice { spec: provider.name.into(), setting: variable.into() }))
}

/// Chooses models for a cost estimate. If no model is named and no key is set, it takes the first provider's defaults.
pub fn estimate_defaults(explicit: Option<&ModelChoice>, settings: &ModelSettings) -> Result<Models> {
    let first = || with_reason(ModelChoice { spec: BUILT_IN_PROVIDERS[0].name.into(), setting: String::new() });
    let default_choice = || Ok(by_key(BuiltInProvider::variable_with_key).unwrap_or_else(first));
    Ok(choose(explicit.filter(|choice| choice.spec != "none"), settings, default_choice)?.0)
}

impl ModelChoice {
    fn model(&self, role: ModelRole, settings: &ModelSettings) -> Result<Model> {
        let refuse = |code, why: &str| Err(Error::new(code, format!("{} is `{}`, {why}", self.setting, self.spec)));
        let spec = self.spec.trim();
        let (backend, id) = spec.split_once(':').map_or((spec, None), |(backend, id)| (backend, Some(id)));
        let is_configured = settings.provider_names.iter().any(|name| name == backend);
        let (provider, program) = match (backend, id) {
            (_, Some("")) => {
                return refuse(
                    Code::ModelInvalid,
                    &format!("with no model after the colon. {}", known_specs(settings)),
                );
            }
            _ if BuiltInProvider::named(backend).is_some() => (Some(backend), None),
            (_, None) if is_configured => {
                return refuse(Code::ModelInvalid, &format!("which has no default model. Write {backend}:MODEL."));
            }
            _ if is_configured => (Some(backend), None),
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
                    &format!("which names no back end or provider. {}", known_specs(settings)),
                );
            }
        };
        let is_fast = role == ModelRole::Fast;
        let (default_id, context) = match (BuiltInProvider::named(backend), program) {
            (Some(built_in), _) => (if is_fast { built_in.fast_model } else { built_in.deep_model }, DEFAULT_CONTEXT),
            (_, Some(Program::Claude)) => (if is_fast { "haiku" } else { "sonnet" }, CLAUDE_CONTEXT),
            (_, Some(Program::Codex)) => ("", DEFAULT_CONTEXT),
            (_, Some(Program::Local)) => (DEFAULT_LOCAL_MODEL, LOCAL_CONTEXT),
            (None, None) => (backend, DEFAULT_CONTEXT),
        };
        let id = id.unwrap_or(default_id);
        let entry = catalogue::look_up(id).filter(|_| provider.is_some() || program == Some(Program::Codex));
        let mut model = Model {
            provider: provider.map(str::to_owned),
            program,
            id: id.to_owned(),
            setting: self.setting.clone(),
            context: settings.context.or(entry.map(|entry| entry.context)).unwrap_or(context),
            price: entry.map(|entry| entry.price),
            long_prompt: entry.and_then(|entry| entry.long_prompt),
            reasoning: role.value_in(&settings.reasoning),
            max_output: role.value_in(&settings.max_output),
            base_url: None,
            has_tools: true,
            slots: None,
        };
        match entry {
            Some(entry) if provider.is_some() => fit_to_catalogue(&mut model, entry, role),
            // Codex reports only a call's total, which says nothing of the length of any one prompt.
            _ => model.long_prompt = None,
        }
        Ok(model)
    }
}

/// Fills in the role's defaults for reasoning and output, and brings what the user set within what the model takes.
fn fit_to_catalogue(model: &mut Model, entry: &CatalogueEntry, role: ModelRole) {
    model.reasoning = entry.nearest_effort(model.reasoning.unwrap_or(role.default_effort()));
    // Reasoning counts against the limit, and a reply that reaches it is paid for and thrown away.
    let default_limit = match model.reasoning {
        None | Some(ReasoningEffort::None | ReasoningEffort::Minimal | ReasoningEffort::Low) => PLAIN_OUTPUT_TOKENS,
        Some(ReasoningEffort::Medium) => 32_000,
        Some(ReasoningEffort::High | ReasoningEffort::Xhigh | ReasoningEffort::Max) => 64_000,
    };
    model.max_output = Some(model.max_output.unwrap_or(default_limit.min(model.context / 4)).min(entry.max_output));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flag(spec: &str) -> ModelChoice {
        ModelChoice { spec: spec.into(), setting: "--model".into() }
    }

    #[test]
    fn an_anthropic_key_comes_before_an_openai_key() {
        let chosen = |has_key: fn(&BuiltInProvider) -> Option<&'static str>| {
            choose(None, &ModelSettings::default(), || by_key(has_key).ok_or(Error::new(Code::NoModel, "")))
                .map(|(models, why)| format!("{models}: {why}"))
        };
        assert_eq!(
            chosen(|_| Some("A_KEY")).unwrap(),
            "anthropic:claude-haiku-5-5 (fast), anthropic:claude-sonnet-5-5 (deep): A_KEY is set"
        );
        assert_eq!(
            chosen(|provider| (provider.name == "openai").then_some("A_KEY")).unwrap(),
            "openai:gpt-6-luna (fast), openai:gpt-6.2-sol (deep): A_KEY is set"
        );
        assert_eq!(chosen(|_| None).unwrap_err().code, Code::NoModel);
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
        let model = flag("openai:mine").model(ModelRole::Deep, &ModelSettings::default()).unwrap();
        assert_eq!((model.price, model.context), (None, 128_000));
    }

    #[test]
    fn reasoning_and_the_output_limit_follow_the_role_the_model_and_the_settings() {
        use ReasoningEffort::{High, Low, Medium};
        let chosen = |spec, settings: &ModelSettings| {
            let (models, _) = choose(Some(&flag(spec)), settings, || unreachable!()).unwrap();
            [&models.fast, &models.deep, models.at_seat(0)].map(|model| (model.reasoning, model.max_output_tokens()))
        };
        let mut settings = ModelSettings::default();
        assert_eq!(chosen("openai", &settings), [(Some(Low), 16_000), (Some(Medium), 32_000), (Some(Medium), 32_000)]);
        assert_eq!(chosen("openai:gpt-4o", &settings), [(None, 16_000); 3]);
        assert_eq!(chosen("openai:mine", &settings), [(None, 16_000); 3]);
        settings.reasoning.jury = Some(High);
        settings.max_output.fast = Some(50_000);
        assert_eq!(chosen("anthropic", &settings), [(Some(Low), 50_000), (Some(Medium), 32_000), (Some(High), 64_000)]);
        assert_eq!(chosen("openai:gpt-4o", &settings)[0], (None, 16_384));
        assert_eq!(chosen("openai:mine", &settings), [(None, 50_000), (None, 16_000), (Some(High), 16_000)]);
    }

    #[test]
    fn a_long_prompt_is_charged_at_its_own_price() {
        let model = flag("anthropic").model(ModelRole::Fast, &ModelSettings::default()).unwrap();
        let cost = |uncached| model.spend(crate::model::protocol::Usage { uncached, ..Default::default() }).cost_usd;
        assert_eq!([cost(100_000), cost(200_000)], [Some(0.01), Some(0.1)]);
    }

    #[test]
    fn a_bad_spec_names_its_setting() {
        for spec in ["gpt-5", "openai:", "host:x"] {
            let error = flag(spec).model(ModelRole::Deep, &ModelSettings::default()).unwrap_err();
            assert!(error.code == Code::ModelInvalid && error.message.starts_with("--model is"), "{error}");
        }
    }
}
