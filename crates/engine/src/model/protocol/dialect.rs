//! The optional parts of a request that one server takes. A dialect starts as a guess, and is corrected each time the
//! server refuses something.

use bugjury_core::config::{ProtocolName, ReasoningEffort};

/// A part of a request that a server may refuse, and that a request can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Tools,
    /// Tools together with reasoning, which OpenAI's newer models take only on the Responses API.
    ToolsWithReasoning,
    /// A tool's argument that is an object with no listed properties.
    OpenObjects,
    ResponseFormat,
    /// The field `max_tokens`, as opposed to `max_completion_tokens`.
    MaxTokensField,
    /// An output limit above this many tokens.
    OutputAbove(usize),
    Reasoning,
    ReasoningSummary,
    EncryptedReasoning,
    CacheHints,
    Streaming,
    StreamUsage,
    /// The marker with which a stream should end.
    EndMarker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub protocol: ProtocolName,
    /// The protocol to change to if this one cannot serve the model. There is none if the user chose the protocol.
    pub other_protocol: Option<ProtocolName>,
    pub tools: bool,
    pub open_objects: bool,
    /// Whether to send the answer's schema as the format of the reply when there are no tools.
    pub response_format: bool,
    /// Whether to send `max_completion_tokens` in place of `max_tokens`. OpenAI requires it, and several other servers
    /// ignore it.
    pub completion_tokens: bool,
    pub max_output_tokens: usize,
    pub takes_reasoning: bool,
    /// Whether reasoning is switched off whatever the settings say, so that the model takes tools.
    pub forbids_reasoning: bool,
    /// Whether to ask for summaries of the reasoning. They keep a stream from falling silent while the model thinks.
    pub reasoning_summary: bool,
    pub encrypted_reasoning: bool,
    /// Whether to send OpenAI's own cache fields, which other servers may refuse.
    pub cache_hints: bool,
    pub streams: bool,
    pub stream_usage: bool,
    pub has_end_marker: bool,
}

impl Dialect {
    /// Returns the dialect of a server that takes all that most servers do.
    pub fn usual(protocol: ProtocolName) -> Self {
        Self {
            protocol,
            other_protocol: None,
            tools: true,
            open_objects: true,
            response_format: true,
            completion_tokens: false,
            max_output_tokens: usize::MAX,
            takes_reasoning: true,
            forbids_reasoning: false,
            reasoning_summary: true,
            encrypted_reasoning: true,
            cache_hints: false,
            streams: true,
            stream_usage: true,
            has_end_marker: true,
        }
    }

    /// Returns the effort to send, given the one that the settings ask for.
    pub fn reasoning(&self, wanted: Option<ReasoningEffort>) -> Option<ReasoningEffort> {
        if self.forbids_reasoning { Some(ReasoningEffort::None) } else { wanted.filter(|_| self.takes_reasoning) }
    }

    /// Returns the dialect that avoids a feature. It is the same dialect if nothing is left to try.
    pub fn without(self, feature: Feature) -> Self {
        match feature {
            Feature::Tools => Self { tools: false, ..self },
            Feature::ToolsWithReasoning if self.other_protocol == Some(ProtocolName::OpenaiResponses) => {
                Self { protocol: ProtocolName::OpenaiResponses, other_protocol: Some(self.protocol), ..self }
            }
            Feature::ToolsWithReasoning => Self { forbids_reasoning: true, ..self },
            Feature::OpenObjects => Self { open_objects: false, ..self },
            Feature::ResponseFormat => Self { response_format: false, ..self },
            Feature::MaxTokensField => Self { completion_tokens: true, ..self },
            Feature::OutputAbove(limit) => Self { max_output_tokens: limit.min(self.max_output_tokens), ..self },
            Feature::Reasoning => Self { takes_reasoning: self.forbids_reasoning && self.takes_reasoning, ..self },
            Feature::ReasoningSummary => Self { reasoning_summary: false, ..self },
            Feature::EncryptedReasoning => Self { encrypted_reasoning: false, ..self },
            Feature::CacheHints => Self { cache_hints: false, ..self },
            Feature::Streaming => Self { streams: false, ..self },
            Feature::StreamUsage => Self { stream_usage: false, ..self },
            Feature::EndMarker => Self { has_end_marker: false, ..self },
        }
    }

    /// Returns the dialect to go back to if a server that recommended the Responses API turns out to lack it.
    pub fn without_responses_api(self) -> Self {
        match self.other_protocol {
            Some(protocol @ ProtocolName::OpenaiChat) => {
                Self { protocol, other_protocol: None, forbids_reasoning: true, ..self }
            }
            _ => self,
        }
    }
}
