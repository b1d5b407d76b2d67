//! The tools that list and read servers' resources.

use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{ErrorKind, Result, Value, bail, json, schema, task};
use serde::Deserialize;

use crate::catalogue::Catalogue;
use crate::content::{Gathered, items};
use crate::source::Source;

pub const TOOLS: [&str; 3] = ["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];
const SHOWN_FIELDS: [&str; 6] = ["uri", "uriTemplate", "name", "description", "mimeType", "size"];

/// A method, and the key of the list in its answer.
type Listing = (&'static str, &'static str);

#[derive(Deserialize)]
struct ListArguments {
    server: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct ReadArguments {
    server: String,
    uri: String,
}

pub fn offer(catalogue: Catalogue) -> Result {
    for (name, what, listing) in [
        (TOOLS[0], "the documents and data that MCP servers offer", ("resources/list", "resources")),
        (TOOLS[1], "the URI templates of MCP servers' resources", ("resources/templates/list", "resourceTemplates")),
    ] {
        Tool::new(name, format!("Lists {what}. Read one with read_mcp_resource."))
            .optional("server", schema::string("One server. The default is all of them"))
            .optional("cursor", schema::string("The nextCursor of that server's last page"))
            .dormant()
            .add(async move |arguments, _| list(catalogue, listing, arguments).await)?;
    }
    Tool::new(TOOLS[2], "Reads one resource from an MCP server.")
        .required("server", schema::string("The server's name"))
        .required("uri", schema::string("The resource's URI"))
        .dormant()
        .add(async move |arguments, _| read(catalogue, arguments).await)
        .map(drop)
}

async fn ask(source: &'static Source, catalogue: Catalogue, method: &str, params: Value) -> Result<Value> {
    source.refresh(catalogue).await.map_err(|error| source.blame(error))?;
    if !source.has_resources() {
        bail!("The MCP server {} has no resources.", source.name());
    }
    match source.server.request(method, &params).await {
        // Templates are optional.
        Err(error) if error.kind == ErrorKind::NotFound && method.ends_with("/list") => Ok(Value::Null),
        answer => answer.map_err(|error| source.blame(error))?.parse(),
    }
}

async fn list(
    catalogue: Catalogue,
    (method, key): Listing,
    ListArguments { server, cursor }: ListArguments,
) -> Result<Output> {
    let (server, cursor) = (server.filter(|name| !name.is_empty()), cursor.filter(|cursor| !cursor.is_empty()));
    let sources = match &server {
        Some(name) => vec![catalogue.named(name)?],
        None if cursor.is_some() => bail!("A cursor belongs to one server. Give `server` too."),
        None => {
            task::join_all(catalogue.shown().map(Source::settled)).await;
            catalogue.shown().filter(|source| source.has_resources()).collect()
        }
    };
    let params = cursor.map_or(json!({}), |cursor| json!({"cursor": cursor}));
    let pages = task::join_all(sources.iter().map(|source| ask(source, catalogue, method, params.clone()))).await;
    let mut gathered = Gathered::default();
    for (source, page) in sources.iter().zip(pages) {
        match page {
            Ok(page) => lines(source.name(), &page, key).for_each(|line| gathered.add_text(line.to_string())),
            Err(error) if server.is_some() => return Err(error),
            Err(error) => gathered.add_text(error.message),
        }
    }
    gathered.finish()
}

/// One for each resource, and one for the way to the next page.
fn lines<'a>(server: &'a str, page: &'a Value, key: &str) -> impl Iterator<Item = Value> + use<'a> {
    // These are pages for a client to draw.
    let is_app = |item: &Value| {
        ["uri", "uriTemplate"].iter().any(|key| item[key].as_str().is_some_and(|uri| uri.starts_with("ui://")))
    };
    let line = move |item: &Value| {
        let fields = SHOWN_FIELDS.iter().filter_map(|field| Some((*field, item.get(field)?.clone())));
        [("server", json!(server))].into_iter().chain(fields).collect()
    };
    let more = page["nextCursor"].as_str().map(|cursor| json!({"server": server, "nextCursor": cursor}));
    items(&page[key]).iter().filter(move |item| !is_app(item)).map(line).chain(more)
}

async fn read(catalogue: Catalogue, ReadArguments { server, uri }: ReadArguments) -> Result<Output> {
    let answer = ask(catalogue.named(&server)?, catalogue, "resources/read", json!({"uri": uri})).await?;
    let mut gathered = Gathered::default();
    items(&answer["contents"]).iter().for_each(|resource| gathered.add_resource(resource));
    gathered.finish()
}
