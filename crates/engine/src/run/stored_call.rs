//! Stores each call in the journal in full, so that any process can show it or check an answer to it.

use bugjury_core::error::Result;
use bugjury_core::text;
use serde::{Deserialize, Serialize};

use super::workflow::Effect;
use crate::call::{Call, Prompt};
use crate::journal::RunLog;

#[derive(Serialize, Deserialize)]
struct StoredCall {
    call: Call,
    /// The names of the documents that hold the prompt's parts. Shared parts are stored once.
    prompt: [String; 3],
}

pub(super) fn save(log: RunLog, step: u32, effect: &Effect) -> Result<()> {
    if let Effect::Call(call) = effect {
        save_call(log, call)?;
    }
    log.add_call(effect.id(), step, &effect.digest())
}

/// Returns whether `id` is a call to a model and not a job. The journal keeps both in one list.
pub fn is_call(log: RunLog, id: &str) -> Result<bool> {
    log.has(&format!("call/{id}"))
}

fn save_call(log: RunLog, call: &Call) -> Result<()> {
    let parts = [&call.prompt.instructions, &call.prompt.context, &call.prompt.task];
    let prompt = parts.map(|part| format!("text/{}", text::digest(part)));
    for (name, part) in prompt.iter().zip(parts) {
        if !log.has(name)? {
            log.put(name, part)?;
        }
    }
    log.put(&format!("call/{}", call.id), &StoredCall { call: call.clone(), prompt })
}

pub fn load_call(log: RunLog, id: &str) -> Result<Call> {
    let StoredCall { call, prompt: [instructions, context, task] } = log.require(&format!("call/{id}"))?;
    Ok(Call {
        prompt: Prompt {
            instructions: log.require(&instructions)?,
            context: log.require(&context)?,
            task: log.require(&task)?,
        },
        ..call
    })
}
