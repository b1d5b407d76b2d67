//! What an MCP server's failures mean.

use std::error::Error;

use rmcp::ErrorData;
use rmcp::transport::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::config::{Entry, Transport};
use crate::link::Fault;

const MAX_SHOWN_ERROR_BYTES: usize = 600;

/// Why a request failed, and so whether to try again.
pub(super) enum Trouble {
    /// The server answered, with a refusal.
    Refused(Fault),
    Passing(Fault),
    Lasting(Fault),
}

pub(super) fn answered(error: &ErrorData) -> Fault {
    Fault::answered(error.code.0.into(), &error.message)
}

/// What a transport's error means.
pub(super) fn diagnose(error: &(dyn Error + Send + Sync + 'static), entry: &Entry) -> Trouble {
    let (Some(error), Transport::Http(remote)) =
        (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), &entry.transport)
    else {
        return Trouble::Lasting(Fault::Other(error.to_string()));
    };
    // A URL's path or query may hold a key, and an error page may be long.
    let origin = remote.url.origin().ascii_serialization();
    let plain = |text: String| {
        let text = text.replace(remote.url.as_str(), &origin);
        Fault::Other(text[..text.floor_char_boundary(MAX_SHOWN_ERROR_BYTES)].trim_end().into())
    };
    let unauthorized = |challenge: &str| {
        Trouble::Lasting(match &remote.provider {
            _ if remote.uses_oauth() => Fault::SignIn(challenge.into()),
            Some(provider) => Fault::Other(format!("it refused the key of {provider}. Run /login {provider}")),
            None => Fault::Other("it refused its Authorization header".into()),
        })
    };
    match error {
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
            unauthorized(error.auth_challenge().unwrap_or_default())
        }
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => unauthorized(""),
        StreamableHttpError::UnexpectedServerResponse(text) => Trouble::Refused(plain(format!("it answered {text}"))),
        StreamableHttpError::Auth(error @ (AuthError::TokenRefreshFailed(_) | AuthError::CredentialStoreError(_))) => {
            Trouble::Lasting(plain(error.to_string()))
        }
        StreamableHttpError::Auth(_) => unauthorized(""),
        StreamableHttpError::HttpStatus(status) => Trouble::Passing(plain(format!("it answered {status}"))),
        StreamableHttpError::Client(error) => {
            let cause =
                std::iter::successors(Some(error as &dyn Error), |&error| error.source()).last().unwrap_or(error);
            Trouble::Passing(plain(format!("{origin} cannot be reached: {cause}")))
        }
        other => Trouble::Lasting(plain(other.to_string())),
    }
}
