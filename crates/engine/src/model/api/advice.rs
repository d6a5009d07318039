//! Says what a failure that will not be retried means for the call and the run, and which setting to change.

use bugjury_core::config::{ProtocolName, env_var};
use bugjury_core::error::{Code, Error};
use bugjury_core::http;

use super::failure::{FailureKind, RequestFailure};
use crate::model::context::Suspension;
use crate::model::models::Model;
use crate::model::protocol::{Dialect, Feature};
use crate::model::provider::Provider;

pub const NO_TOOLS: &str = "cannot call tools, so it sees only the code in its prompt";

/// Returns the cause with which the one call fails, or else why the run stops.
pub fn explain(
    RequestFailure { kind, cause, .. }: RequestFailure,
    model: &Model,
    provider: &Provider,
    dialect: Dialect,
) -> Result<String, Suspension> {
    let server = provider.display_url();
    let url = &provider.url_setting;
    let key = provider.key_setting();
    let protocol = format!("{}, which is now {}", provider.setting("protocol"), dialect.protocol);
    let failed = |advice: String| Ok(format!("{}. {advice}", cause.trim_end_matches('.')));
    let fatal = |code, message| Err(Suspension::Fatal(Error::new(code, message)));
    let paused = |code, message| Err(Suspension::Paused(Error::new(code, message)));
    let postponed = |advice: &str| {
        let message = format!("{server} kept failing ({}). {advice}.", cause.trim_end_matches('.'));
        Err(Suspension::Postponed(Error::new(Code::ModelUnreachable, message)))
    };
    match kind {
        FailureKind::KeyRefused => fatal(Code::KeyRefused, format!("{server} refused the key ({cause}). Check {key}.")),
        FailureKind::WorkspaceMissing => fatal(
            Code::KeyRefused,
            format!(
                "{server} needs to know the key's workspace ({cause}). Give its id as the header \
                 `anthropic-workspace-id` in {}.",
                provider.headers_setting()
            ),
        ),
        FailureKind::CreditExhausted => fatal(
            Code::CreditExhausted,
            format!(
                "The account at {server} is out of credit ({cause}). Add credit, or put another account's key in {key}."
            ),
        ),
        FailureKind::ModelUnknown => fatal(
            Code::ModelUnknown,
            format!(
                "{server} does not know the model `{}`, chosen by {} ({cause}). Check the name, and give another with \
                 --model {}:NAME. If it is right, check {url}, and {protocol}.",
                model.id, model.setting, provider.name
            ),
        ),
        FailureKind::WrongUrl => fatal(
            Code::ModelUnreachable,
            format!("{server} takes no request at that path ({cause}). Check {url}, and {protocol}."),
        ),
        FailureKind::Unreachable if model.program.is_some() => paused(
            Code::ModelUnreachable,
            format!(
                "llama-server has ended ({cause}), perhaps for lack of memory. A lower [models] context takes less."
            ),
        ),
        FailureKind::Unreachable => paused(
            Code::ModelUnreachable,
            format!("Could not reach {server} ({cause}). {}", connection_advice(provider, &cause)),
        ),
        FailureKind::RateLimited => paused(
            Code::RateLimited,
            format!("{server} is still limiting requests ({cause}). Wait, or lower --concurrency."),
        ),
        FailureKind::Unsupported(Feature::ToolsWithReasoning | Feature::Reasoning) if dialect.forbids_reasoning => {
            fatal(
                Code::ModelInvalid,
                format!(
                    "{model} takes tools only on the Responses API ({cause}). Use a server that has it, and set {} to \"{}\".",
                    provider.setting("protocol"),
                    ProtocolName::OpenaiResponses
                ),
            )
        }
        FailureKind::Unsupported(Feature::OutputAbove(_)) => failed("Lower [models] max_output".into()),
        FailureKind::Rejected if cause.contains("max_") => failed("Lower [models] max_output".into()),
        FailureKind::Unsupported(Feature::Reasoning) => failed("Change [models] reasoning".into()),
        FailureKind::ContextOverflow => failed("Set [models] context to the model's real size".into()),
        FailureKind::Silent => failed("If the model is only slow, raise --idle-timeout".into()),
        FailureKind::Cut if dialect.streams && model.program.is_none() => failed(format!(
            "Raise --retries or, if a proxy breaks every stream, set {} to false",
            provider.setting("stream")
        )),
        // A server that bugjury started has no outage to wait for, so its faults fail the call.
        FailureKind::Overloaded if model.program.is_none() => postponed("Try later, or lower --concurrency"),
        FailureKind::Transient if model.program.is_none() => postponed("Try later, or raise --retries"),
        FailureKind::Overloaded => failed("Try later, or lower --concurrency".into()),
        FailureKind::Cut | FailureKind::Transient => failed("Try later, or raise --retries".into()),
        FailureKind::Unsupported(_) | FailureKind::NotAMessage | FailureKind::Rejected if model.program.is_some() => {
            failed("Choose another model with --model".into())
        }
        FailureKind::NotAMessage => failed(format!("Check {url}, and {protocol}")),
        FailureKind::Unsupported(_) | FailureKind::Rejected => {
            failed(format!("Check the model that {} chose, and {protocol}", model.setting))
        }
    }
}

fn connection_advice(provider: &Provider, cause: &str) -> String {
    let scheme = provider.url.scheme();
    let variables = [format!("{scheme}_proxy"), "all_proxy".into()].into_iter().flat_map(|it| [it.to_uppercase(), it]);
    let proxy = variables.filter(|_| !http::is_loopback(&provider.url)).find(|name| env_var(name).is_some());
    let url = &provider.url_setting;
    match proxy {
        _ if cause.contains("certificate") => {
            format!(
                "If your company signs its own certificates, name their file in SSL_CERT_FILE. Otherwise check {url}."
            )
        }
        Some(proxy) => format!("Check the proxy that {proxy} names, NO_PROXY and {url}."),
        None => format!("Check the server, the network and {url}. Behind a proxy, set HTTPS_PROXY."),
    }
}

/// Describes a change of dialect, if the user should know of it.
pub fn describe_change(before: Dialect, after: Dialect, provider: &Provider) -> Option<String> {
    Some(if before.tools && !after.tools {
        NO_TOOLS.to_owned()
    } else if after.forbids_reasoning && !before.forbids_reasoning {
        format!(
            "takes tools on Chat Completions only with reasoning switched off, so it is off. If the server has the \
             Responses API, set {} to \"{}\"",
            provider.setting("protocol"),
            ProtocolName::OpenaiResponses
        )
    } else if before.protocol != after.protocol {
        "takes tools with reasoning only on the Responses API, so that is used".to_owned()
    } else if before.takes_reasoning && !after.takes_reasoning {
        "does not take that reasoning effort, so it uses its own. [models] reasoning sets another".to_owned()
    } else if before.max_output_tokens != after.max_output_tokens {
        format!("writes at most {} tokens a reply, so that is its limit", after.max_output_tokens)
    } else if before.streams && !after.streams {
        "cannot stream its replies, so each is waited for whole".to_owned()
    } else {
        return None;
    })
}
