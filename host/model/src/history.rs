//! Turns the stored conversation into one that the target model will accept.

use std::borrow::Cow;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::message::{AssistantMessage, BashExecution, Block, Message, ToolCall, ToolResultMessage};
use crate::model::{Api, Model};

const INTERRUPTED: &str = "The call was interrupted before it gave a result. It may or may not have taken effect.";

pub(crate) enum Turn<'a> {
    User(Vec<Part<'a>>),
    Assistant(Exchange<'a>),
}

/// A reply, with exactly one answer for each of its calls.
pub(crate) struct Exchange<'a> {
    pub message: &'a AssistantMessage,
    /// Whether the target model wrote it. Thinking and signatures mean nothing to any other.
    pub own: bool,
    pub answers: Vec<Answer<'a>>,
}

pub(crate) struct Answer<'a> {
    pub call: &'a ToolCall,
    /// The call's id in a form that the target accepts.
    pub id: Cow<'a, str>,
    /// Never blank.
    pub text: Cow<'a, str>,
    pub images: Vec<Image<'a>>,
    pub is_error: bool,
}

pub(crate) enum Part<'a> {
    Text(Cow<'a, str>),
    Image(Image<'a>),
}

pub(crate) struct Image<'a> {
    pub data: &'a str,
    pub mime_type: &'a str,
}

impl Image<'_> {
    pub fn url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.data)
    }
}

/// The turns of `messages`, each with the index of the message that starts it.
pub(crate) fn turns<'a>(
    messages: &'a [Arc<Message>],
    model: &'a Model,
    api: Api,
) -> impl Iterator<Item = (usize, Turn<'a>)> {
    messages.iter().enumerate().filter_map(move |(index, message)| {
        let said = |text: String| Turn::User(vec![Part::Text(text.into())]);
        let turn = match &**message {
            Message::Assistant(reply) if reply.failed() => return None,
            Message::Assistant(reply) => Turn::Assistant(exchange(reply, &messages[index + 1..], model, api)),
            Message::ToolResult(_) | Message::System(_) => return None,
            Message::BashExecution(run) if run.exclude_from_context => return None,
            Message::BashExecution(run) => said(describe_run(run)),
            // Both are framed exactly as Pi frames them, so that a session moves between the two with its cache intact.
            Message::BranchSummary(left) => said(format!(
                "The following is a summary of a branch that this conversation came back from:\n\n<summary>\n{}</summary>",
                left.summary
            )),
            Message::CompactionSummary(earlier) => said(format!(
                "The conversation history before this point was compacted into the following summary:\n\n<summary>\n{}\n</summary>",
                earlier.summary
            )),
            Message::User(_) | Message::Custom(_) => {
                Turn::User(Some(parts(message.content(), model)).filter(|parts| !parts.is_empty())?)
            }
        };
        Some((index, turn))
    })
}

fn exchange<'a>(message: &'a AssistantMessage, later: &'a [Arc<Message>], model: &Model, api: Api) -> Exchange<'a> {
    let own = message.provider == model.provider && message.api == model.api && message.model == model.id;
    let answer = |call: &'a ToolCall| {
        let before_next_reply = later.iter().take_while(|message| !matches!(***message, Message::Assistant(_)));
        let mut results = before_next_reply.filter_map(|message| match &**message {
            Message::ToolResult(result) => Some(result),
            _ => None,
        });
        answer(call, results.find(|result| result.tool_call_id == call.id), call_id(&call.id, own, api), model)
    };
    Exchange { message, own, answers: message.calls().map(answer).collect() }
}

fn answer<'a>(
    call: &'a ToolCall,
    result: Option<&'a ToolResultMessage>,
    id: Cow<'a, str>,
    model: &Model,
) -> Answer<'a> {
    let Some(result) = result else {
        return Answer { call, id, text: INTERRUPTED.into(), images: Vec::new(), is_error: true };
    };
    let (mut text, mut images) = (Cow::Borrowed(""), Vec::new());
    for part in parts(&result.content, model) {
        match part {
            Part::Text(more) if text.is_empty() => text = more,
            Part::Text(more) => text = format!("{text}\n{more}").into(),
            Part::Image(image) => images.push(image),
        }
    }
    if text.is_empty() {
        text = if images.is_empty() { "(no output)" } else { "(see the image)" }.into();
    }
    Answer { call, id, text, images, is_error: result.is_error }
}

fn parts<'a>(content: &'a [Block], model: &Model) -> Vec<Part<'a>> {
    let part = |block: &'a Block| match block {
        Block::Text { text, .. } if !text.trim_start().is_empty() => Some(Part::Text(text.into())),
        Block::Image { data, mime_type } if model.sees_images() => Some(Part::Image(Image { data, mime_type })),
        Block::Image { .. } => Some(Part::Text("(an image was left out: this model cannot see images)".into())),
        _ => None,
    };
    content.iter().filter_map(part).collect()
}

fn describe_run(run: &BashExecution) -> String {
    let mut text = format!("Ran `{}`\n", run.command);
    text += &if run.output.is_empty() { "(no output)".into() } else { format!("```\n{}\n```", run.output) };
    match run.exit_code {
        _ if run.cancelled => text += "\n\n(command cancelled)",
        Some(code) if code != 0 => text += &format!("\n\nCommand exited with code {code}"),
        _ => {}
    }
    if run.truncated {
        let kept = run.full_output_path.as_ref().map(|path| format!(". Full output: {path}"));
        let kept = kept
            .or(run.full_output_error.as_ref().map(|why| format!(". Could not save the full output: {why}")))
            .unwrap_or_default();
        text += &format!("\n\n[Output truncated{kept}]");
    }
    text
}

/// A model gets its own ids back as they came. Others are hashed where needed, since cutting them short collides.
fn call_id(stored: &str, own: bool, api: Api) -> Cow<'_, str> {
    // Responses calls are stored as `call_id|item_id`.
    let id = if own && api != Api::Responses { stored } else { stored.split('|').next().unwrap_or(stored) };
    let plain = || id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    let (fits, length) = match api {
        Api::Mistral => (id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), 9),
        Api::Chat => (own || (1..=40).contains(&id.len()) && plain(), 32),
        _ => (own || (1..=64).contains(&id.len()) && plain(), 32),
    };
    if fits {
        return id.into();
    }
    const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    Sha256::digest(stored)[..length].iter().map(|byte| char::from(DIGITS[usize::from(*byte) % 62])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_ids_fit_each_api_and_stay_distinct() {
        let long = |tail: &str| format!("functions.read:{}{tail}", "x".repeat(80));
        for (api, length) in [(Api::Mistral, 9), (Api::Chat, 32), (Api::Anthropic, 32)] {
            let [a, b] = ["a", "b"].map(|tail| call_id(&long(tail), false, api).into_owned());
            assert!(a != b && a.len() == length && a.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        }
        assert_eq!(call_id("call_1|fc_2", false, Api::Anthropic), "call_1");
        assert_eq!(call_id("functions.read:0", true, Api::Chat), "functions.read:0");
    }
}
