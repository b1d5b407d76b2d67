//! `wiki_search` and `logbook_search`: ranked search of the user's Markdown notes. Each search reads the files afresh.

mod excerpt;
mod hints;
mod note;
mod rank;
mod search;
mod shelf;
mod words;

use pihost_sdk::tools::Tool;
use pihost_sdk::{Result, commands, schema, ui};

use crate::search::{Request, search};
use crate::shelf::Shelf;

pihost_sdk::plugin!(init);

/// Of each excerpt, when it is the user who searches.
const GLIMPSE_CHARS: usize = 120;
const WIKI: &str = "Search the user's wiki of research and reference notes, before you work out what they may have \
written down. Gives the best notes, each with its path, line and an excerpt; `read` gives the rest.";
const LOGBOOK: &str = "Search the user's engineering logbook of past incidents, fixes and patterns, before you debug \
something that may have happened before. Gives the best entries, each with its path, line and an excerpt; `read` gives the rest.";

fn init() -> Result {
    for (shelf, description) in [(Shelf::Wiki, WIKI), (Shelf::Logbook, LOGBOOK)] {
        // A mistyped variable stops the start, rather than the first search.
        shelf.folders()?;
        let mut tool = Tool::new(format!("{}_search", shelf.name()), description)
            .required("query", schema::string("Keywords. Text in double quotes must occur. Empty lists the newest"))
            .optional("limit", schema::integer("How many notes, up to 20. 5 if absent"))
            .optional("tag", schema::string("Only notes with this tag"));
        if shelf == Shelf::Logbook {
            tool = tool
                .optional(
                    "kind",
                    schema::one_of("Only entries of this kind", &logbook::Kind::ALL.map(logbook::Kind::word)),
                )
                .optional("project", schema::string("Only entries from the project folder of this name"))
                .optional("since", schema::string("Only entries from this day on, as YYYY-MM-DD"));
        }
        tool.add(async move |request: Request, _| Ok(search(shelf, &request).await?.describe(usize::MAX)))?;
    }
    commands::add("knowledge", "Search your wiki and logbook, or list their newest notes", async |query| {
        let request = Request { query, ..Request::default() };
        for shelf in Shelf::ALL {
            ui::info(search(shelf, &request).await?.describe(GLIMPSE_CHARS));
        }
        Ok(())
    })?;
    hints::offer()
}
