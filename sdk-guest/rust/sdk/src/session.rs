//! The session's course, its figures, and the plugin's own saved state.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::events::{self, Subscription};
pub use crate::raw::session::{ModelInfo, Moment, Usage, git_branch, is_idle, model, name, position, totals};
use crate::raw::{runtime, session as host};
use crate::{Context, Json, Result};

/// Calls `handler` with the detail of each such [`Moment`].
pub fn on(moment: Moment, handler: impl AsyncFn(String) -> Result + 'static) -> Subscription {
    events::on_request(host::on(moment), host::take_notice, async move |notice: host::Notice| {
        handler(notice.detail).await?;
        runtime::done(notice.reply);
        Ok(())
    })
}

/// Appends an entry to the session. It follows the branch, and the model never sees it.
pub fn save(kind: &str, data: &(impl Serialize + ?Sized)) -> Result {
    Ok(host::save(kind, Json::new(data)?.as_str())?)
}

/// This plugin's entries of that kind on the current branch, oldest first. Load them at [`Moment::SessionStart`].
pub fn saved<T: DeserializeOwned>(kind: &str) -> Result<Vec<T>> {
    host::saved(kind).into_iter().map(|entry| parse(kind, entry)).collect()
}

/// The newest of [`saved`].
pub fn last_saved<T: DeserializeOwned>(kind: &str) -> Result<Option<T>> {
    host::last_saved(kind).map(|entry| parse(kind, entry)).transpose()
}

fn parse<T: DeserializeOwned>(kind: &str, entry: String) -> Result<T> {
    Json(entry).parse().context(format_args!("cannot read the saved \"{kind}\""))
}
