//! The one error type.

use std::fmt::{self, Display};

pub use crate::raw::types::ErrorKind;

/// What handlers and host calls return.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A refusal or failure. Make one from text with `.into()` or [`bail!`](crate::bail), and from any other error with
/// [`Context`].
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// Tells a missing grant or file from other failures.
    pub kind: ErrorKind,
    /// What the model or the user is told.
    pub message: String,
}

impl Error {
    /// An error of the kind [`ErrorKind::Failed`].
    pub fn new(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string() }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<crate::raw::types::Error> for Error {
    fn from(error: crate::raw::types::Error) -> Self {
        Self { kind: error.kind, message: error.message }
    }
}

macro_rules! convert {
    ($kind:ident: $($source:ty),+) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self { kind: ErrorKind::$kind, message: source.to_string() }
            }
        }
    )+};
}

convert!(Failed: &str, String, fmt::Error, Box<dyn std::error::Error>);
convert!(Invalid: serde_json::Error, std::num::ParseIntError, std::num::ParseFloatError, std::string::FromUtf8Error);

/// Turns any error, or a `None`, into an [`Error`] that says what was being done.
pub trait Context<T> {
    /// The message reads `what: cause`, or `what` alone for a `None`.
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display + 'static> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let ours = (&cause as &dyn std::any::Any).downcast_ref::<Error>();
            Error { kind: ours.map_or(ErrorKind::Failed, |error| error.kind), message: format!("{what}: {cause}") }
        })
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, what: impl Display) -> Result<T> {
        self.ok_or_else(|| Error::new(what))
    }
}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::core::format_args!($($message)+)))
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_keeps_the_kind_and_names_the_cause() {
        let missing: Result = Err(Error { kind: ErrorKind::NotFound, message: "no such file".into() });
        let expected = Error { kind: ErrorKind::NotFound, message: "reading rules: no such file".into() };
        assert_eq!(missing.context("reading rules"), Err(expected));
        assert_eq!("x".parse::<u8>().context("port"), Err(Error::new("port: invalid digit found in string")));
        assert_eq!(None::<u8>.context("no port"), Err(Error::new("no port")));
    }
}
