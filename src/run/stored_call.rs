//! How a call is kept in the journal: whole, so that any process can show it or check an answer to it.

use serde::{Deserialize, Serialize};

use super::Effect;
use crate::error::Result;
use crate::journal::RunLog;
use crate::model::{Call, Prompt};
use crate::text;

#[derive(Serialize, Deserialize)]
struct StoredCall {
    call: Call,
    /// The names of the documents that hold the prompt's parts. Shared parts are stored once.
    prompt: [String; 3],
}

pub(super) fn save(record: RunLog, step: u32, effect: &Effect) -> Result<()> {
    if let Effect::Call(call) = effect {
        save_call(record, call)?;
    }
    record.add_call(effect.id(), step, &effect.digest())
}

/// As against a job, which shares the journal's list of calls.
pub fn is_call(record: RunLog, id: &str) -> Result<bool> {
    record.has(&format!("call/{id}"))
}

fn save_call(record: RunLog, call: &Call) -> Result<()> {
    let parts = [&call.prompt.instructions, &call.prompt.context, &call.prompt.task];
    let prompt = parts.map(|part| format!("text/{}", text::digest(part)));
    for (name, part) in prompt.iter().zip(parts) {
        if !record.has(name)? {
            record.put(name, part)?;
        }
    }
    record.put(&format!("call/{}", call.id), &StoredCall { call: call.clone(), prompt })
}

pub fn load_call(record: RunLog, id: &str) -> Result<Call> {
    let StoredCall { call, prompt: [instructions, context, task] } = record.require(&format!("call/{id}"))?;
    Ok(Call {
        prompt: Prompt {
            instructions: record.require(&instructions)?,
            context: record.require(&context)?,
            task: record.require(&task)?,
        },
        ..call
    })
}
