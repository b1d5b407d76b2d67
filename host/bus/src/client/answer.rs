//! A hub's answer to one request, and the ways in which that fails.

use std::time::Duration;

use pihost_model::http::causes;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};

use crate::message::{MAX_BODY_BYTES, from_json};
use crate::peer::one_line;
use crate::settings::TOKEN_VARIABLE;

pub(super) const REQUEST_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the hub refused the token. Give the right one in {TOKEN_VARIABLE}")]
    Unauthorized,
    #[error("the hub refused it: {}", reason(code, details))]
    Refused { code: String, details: Value },
    /// The request was not acted on.
    #[error("cannot reach the hub: {0}")]
    Unreachable(String),
    /// The request may have been acted on.
    #[error("the hub did not answer: {0}")]
    Cut(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        (if error.is_connect() { Self::Unreachable } else { Self::Cut })(causes(&error.without_url()))
    }
}

fn reason(code: &str, details: &Value) -> String {
    one_line(&if details.is_null() { code.into() } else { format!("{code} {details}") })
}

pub(super) async fn finish(request: RequestBuilder) -> Result<Value, Failure> {
    let (mut response, mut bytes) = (request.timeout(REQUEST_PATIENCE).send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len() > 4 * MAX_BODY_BYTES {
            return Err(Failure::Cut("its answer is larger than 16 MiB".into()));
        }
    }
    let mut body: Value = from_json(&bytes).filter(Value::is_object).unwrap_or_else(|| json!({}));
    match response.status() {
        status if status.is_success() => Ok(body),
        StatusCode::UNAUTHORIZED => Err(Failure::Unauthorized),
        status => {
            let code = body["error"].as_str().map_or_else(|| status.to_string(), Into::into);
            Err(Failure::Refused { code, details: body["details"].take() })
        }
    }
}
