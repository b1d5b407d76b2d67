//! Has the project's language servers check each edit, and answer the model's questions about code.
//!
//! Nothing starts until a file of a server's [`Language`] is edited or asked about.

mod check;
mod command;
mod inquiry;
mod language;
mod navigate;
mod problems;
mod project;
mod symbols;
mod text;

use language::Language;
use pihost_sdk::servers::{self, Protocol};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::{Result, steer, task, ui};
use project::Project;

pihost_sdk::plugin!(init);

fn init() -> Result {
    servers::problems(Protocol::Lsp)?.into_iter().for_each(ui::warning);
    let languages: Result<Vec<_>> = servers::configured(Protocol::Lsp)?.into_iter().map(Language::new).collect();
    let project = Project::new(languages?);

    servers::on_notification(Protocol::Lsp, &language::NOTIFICATIONS, async move |heard| {
        let language = project.languages.iter().find(|language| language.name() == heard.server);
        language.map_or(Ok(()), |language| heard.params.parse().map(|params| language.hear(&heard.method, &params)))
    })?;
    steer::on_file_change(async move |change| Ok(check::after(project, change).await))?;
    session::on(Moment::SessionEnd, async move |why| {
        let leaving = project.languages.iter().filter(|_| why == "quit" || why == "reload");
        task::join_all(leaving.map(|language| language.server.stop())).await.into_iter().collect()
    });
    navigate::offer(project)?;
    symbols::offer(project)?;
    command::offer(project)
}
