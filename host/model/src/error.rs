//! What went wrong with a request, and whether trying again can help.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The same request may well succeed later.
    Transient,
    /// The conversation no longer fits the model's window.
    Overflow,
    /// The key is missing or was refused.
    Credentials,
    Final,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the pattern is a constant")
}

static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "prompt (is )?too long|prompt exceeds max length|request_too_large|exceeds the context window",
        "|context_length_exceeded|maximum context length|context window exceed|maximum allowed input length",
        "|input token count[ -~]* exceeds the maximum|input is too long|maximum prompt length is",
        "|reduce the length of the messages|too large for model with|longer than the model's context length",
        "|exceeds the limit of [0-9]|exceeds the available context size|greater than the context length",
        "|exceeded model token limit|range of input length should be|too many tokens|token limit exceeded",
    ))
});
static RATE_LIMIT: LazyLock<Regex> = LazyLock::new(|| pattern("rate[ _-]limit|too many requests|throttl"));
static SPENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"insufficient_quota|billing_error|out of budget|usage limit reached|PerDay|"code":"?1308"#)
});
static PASSING: LazyLock<Regex> =
    LazyLock::new(|| pattern("overloaded|api_error|timeout_error|server_error|UNAVAILABLE|RESOURCE_EXHAUSTED"));
static BAD_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern("API_KEY_INVALID|authentication_error|(incorrect|invalid)[ _]api[ _]key"));

impl ModelError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub(crate) fn fatal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Final, message)
    }

    /// An answer whose status is not a success.
    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let mut error = Self::classify(Some(status), &json);
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        match (header("x-should-retry"), error.kind) {
            (Some("true"), ErrorKind::Final) => error.kind = ErrorKind::Transient,
            (Some("false"), ErrorKind::Transient) => error.kind = ErrorKind::Final,
            _ => {}
        }
        let until =
            |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        let asked = header("retry-after-ms")
            .and_then(|ms| Some(seconds(ms)? / 1000))
            .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))));
        error.retry_after = asked.or(error.retry_after);
        error.message = format!("HTTP {status}: {}", error.message);
        error
    }

    /// An error object inside a stream that began well.
    pub(crate) fn from_event(event: &Value) -> Self {
        let status = event["error"]["code"].as_u64().filter(|code| (400..600).contains(code));
        Self::classify(status.map(|code| code as u16), event)
    }

    fn classify(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let text = body.to_string();
        let rate_limited = status == Some(429) || RATE_LIMIT.is_match(&text);
        let kind = match status {
            _ if !rate_limited && (status == Some(413) || OVERFLOW.is_match(&text)) => ErrorKind::Overflow,
            _ if SPENT.is_match(&text) => ErrorKind::Final,
            _ if status == Some(401) || BAD_KEY.is_match(&text) => ErrorKind::Credentials,
            Some(408 | 409 | 429 | 500..) => ErrorKind::Transient,
            None if rate_limited || PASSING.is_match(&text) => ErrorKind::Transient,
            _ => ErrorKind::Final,
        };
        let details = body["error"]["details"].as_array().into_iter().flatten();
        let retry_after =
            details.filter_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')).find_map(seconds);
        Self { kind, message: describe(body).chars().take(MAX_MESSAGE_CHARS).collect(), retry_after }
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn describe(body: &Value) -> String {
    let error = &body["error"];
    let message =
        [&error["message"], error, &body["message"], &body["detail"], body].into_iter().find_map(Value::as_str);
    match (message, error["metadata"]["raw"].as_str()) {
        (Some(""), _) => "the server gave no reason".into(),
        (Some(message), Some(upstream)) => format!("{message} ({upstream})"),
        (Some(message), None) => message.into(),
        (None, _) => body.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    fn answer(status: u16, headers: &[(&'static str, &str)], body: &str) -> ModelError {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        ModelError::from_response(status, &headers, body)
    }

    #[test]
    fn synthetic_answers_are_classified() {
        for (status, body, kind) in [
            (529, r#"{"error":{"type":"overloaded_error","message":"Overloaded"}}"#, Transient),
            (502, "<html>Bad gateway</html>", Transient),
            (429, r#"{"error":{"message":"Rate limit: too many tokens per minute"}}"#, Transient),
            (429, r#"{"error":{"message":"Check your quota and billing","status":"RESOURCE_EXHAUSTED"}}"#, Transient),
            (429, r#"{"error":{"details":[{"quotaId":"RequestsPerDayPerProject"}]}}"#, Final),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, Final),
            (400, r#"{"error":{"message":"prompt is too long: 210000 tokens"}}"#, Overflow),
            (413, "", Overflow),
            (400, r#"{"code":"x","error":"Incorrect API key provided"}"#, Credentials),
            (404, r#"{"detail":"no such model"}"#, Final),
        ] {
            assert_eq!(answer(status, &[], body).kind, kind, "{body}");
        }
        assert_eq!(answer(500, &[("x-should-retry", "false")], "").kind, Final);
        assert_eq!(answer(400, &[("x-should-retry", "true")], "").kind, Transient);
    }

    #[test]
    fn every_way_of_asking_for_a_delay_is_read() {
        let wait = |headers: &[_], body| answer(429, headers, body).retry_after.map(|delay| delay.as_millis());
        assert_eq!(wait(&[("retry-after", "1.5")], ""), Some(1500));
        assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "250")], ""), Some(250));
        assert_eq!(wait(&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], ""), Some(0));
        assert_eq!(wait(&[("retry-after", "-3")], ""), None);
        assert_eq!(wait(&[], r#"{"error":{"details":[{},{"retryDelay":"26s"}]}}"#), Some(26_000));
    }
}
