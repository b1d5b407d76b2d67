//! One server: keeping its tools on offer, and calling them.

use pihost_sdk::servers::{Server, Standing};
use pihost_sdk::task::{self, Turns};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::tools::{Invocation, Output};
use pihost_sdk::{Error, Json, Result, Shared, Subscription, Value, bail, json, ui};
use serde::Deserialize;

use crate::catalogue::Catalogue;
use crate::content;
use crate::definition::{Definition, names};
use crate::exposure::{Exposure, Settings};

const MAX_TOOLS: usize = 1000;
const MAX_TOOLS_OF_ALL: usize = 3000;
const MAX_PAGES: usize = 100;
/// Some providers take no more in one request. The rest are deferred.
const MAX_DIRECT: usize = 128;
/// Between listings, for a server that keeps saying that its tools have changed.
const RELISTING_PAUSE: Duration = Duration::from_secs(3);

pub struct Source {
    pub server: Server,
    pub settings: Settings,
    pub state: Shared<State>,
    turns: Turns,
}

#[derive(Default)]
pub struct State {
    pub tools: Vec<Offered>,
    pub greeting: Value,
    is_settled: bool,
    /// Why its tools could not be listed.
    problem: Option<String>,
    /// The epoch at which they were last asked for.
    listed: u32,
    may_retry: bool,
    is_following: bool,
    /// What the user was last warned of.
    told: Option<String>,
}

pub struct Offered {
    pub name: String,
    pub definition: Definition,
    pub exposure: Exposure,
    subscription: Subscription,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Definition>,
    next_cursor: Option<String>,
}

impl Source {
    pub fn new(server: Server) -> Result<Self> {
        Ok(Self { settings: server.settings.parse()?, server, state: Shared::default(), turns: Turns::default() })
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    pub fn is(&self, standing: Standing) -> bool {
        self.server.now().is_ok_and(|now| now.standing == standing)
    }

    /// Whether the first try at connecting is over.
    pub fn is_settled(&self) -> bool {
        self.state.with(|state| state.is_settled)
    }

    pub fn has_resources(&self) -> bool {
        let are_offered = self.state.with(|state| !state.greeting["capabilities"]["resources"].is_null());
        are_offered && self.settings.usual() != Exposure::Hidden
    }

    /// Why it cannot be used now, if it cannot.
    pub fn trouble(&self) -> Option<String> {
        let now = self.server.now().ok()?;
        match now.standing {
            Standing::NeedsSignIn => Some(format!("it needs you to sign in. Run /mcp login {}", self.name())),
            Standing::Failed => now.problem,
            Standing::Connected => self.state.with(|state| state.problem.clone()),
            _ => None,
        }
    }

    /// An error that names the server.
    pub fn blame(&self, error: Error) -> Error {
        let name = self.name();
        match error.message.as_str() {
            "it needs you to sign in" => {
                format!("The MCP server {name} needs the user to sign in, with /mcp login {name}")
            }
            message => format!("The MCP server {name} failed: {message}"),
        }
        .into()
    }

    /// Tells the user of each new trouble, once.
    fn warn(&self) {
        let Some(trouble) = self.trouble() else { return };
        if self.state.update(|state| state.told.replace(trouble.clone())).as_ref() != Some(&trouble) {
            ui::warning(format!("The MCP server {} is not available: {trouble}", self.name()));
        }
    }

    /// Connects if need be, and lists its tools if they may have changed.
    pub async fn refresh(&'static self, catalogue: Catalogue) -> Result {
        let _turn = self.turns.wait().await;
        let outcome = self.relist(catalogue).await;
        self.state.update(|state| state.is_settled = true);
        catalogue.activate().and(outcome)
    }

    pub async fn refresh_or_warn(&'static self, catalogue: Catalogue) {
        if self.refresh(catalogue).await.is_err() {
            self.warn();
        }
    }

    /// Waits for a connection or a listing that is under way, and starts none.
    pub async fn settled(&self) {
        drop(self.turns.wait().await);
    }

    fn is_stale(&self) -> bool {
        let listed = self.state.with(|state| state.listed);
        self.server.now().is_ok_and(|now| now.standing == Standing::Connected && now.epoch != listed)
    }

    /// Acts on a change in the server's standing or tools.
    pub fn follow(&'static self, catalogue: Catalogue) {
        self.warn();
        if self.is_stale() && !self.state.update(|state| std::mem::replace(&mut state.is_following, true)) {
            task::spawn(async move {
                while self.is_stale() {
                    self.refresh_or_warn(catalogue).await;
                    time::sleep(RELISTING_PAUSE).await;
                }
                self.state.update(|state| state.is_following = false);
                Ok(())
            });
        }
    }

    /// Has a listing that failed count as stale, once for each call.
    pub fn allow_retry(&self) {
        self.state.update(|state| {
            if std::mem::take(&mut state.may_retry) {
                state.listed = 0;
            }
        });
    }

    pub async fn refresh_if_stale(&'static self, catalogue: Catalogue) {
        if self.is_stale() {
            self.refresh_or_warn(catalogue).await;
        }
    }

    async fn relist(&'static self, catalogue: Catalogue) -> Result {
        let greeting: Value = self.server.connect().await?.parse()?;
        if !self.is_stale() {
            return Ok(());
        }
        let epoch = self.server.now()?.epoch;
        let listed = if greeting["capabilities"]["tools"].is_null() { Ok(Vec::new()) } else { self.list().await };
        let may_retry = listed.is_err();
        let outcome = listed.and_then(|definitions| self.offer(definitions, catalogue));
        self.state.update(|state| {
            (state.greeting, state.listed, state.may_retry) = (greeting, epoch, may_retry);
            state.problem = outcome.as_ref().err().map(|error| format!("its tools could not be listed: {error}"));
            state.told.take_if(|_| outcome.is_ok());
        });
        outcome
    }

    async fn list(&self) -> Result<Vec<Definition>> {
        let (mut definitions, mut params) = (Vec::<Definition>::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page: Page = self.server.request("tools/list", &params).await?.parse()?;
            for tool in page.tools.into_iter().filter(|tool| self.settings.of(&tool.name) != Exposure::Hidden) {
                if definitions.len() == MAX_TOOLS {
                    bail!("it has more than {MAX_TOOLS}. Hide some with `toolExposure`");
                }
                if definitions.iter().all(|earlier| earlier.name != tool.name) {
                    definitions.push(tool);
                }
            }
            let Some(cursor) = page.next_cursor.filter(|cursor| !cursor.is_empty()) else { return Ok(definitions) };
            params = json!({"cursor": cursor});
        }
        bail!("the list did not end within {MAX_PAGES} pages")
    }

    /// A tool that has not changed keeps its place, so that the provider's cache stays good.
    fn offer(&'static self, definitions: Vec<Definition>, catalogue: Catalogue) -> Result {
        let others = catalogue.sources.iter().filter(|other| other.name() != self.name());
        if others.map(|other| other.state.with(|state| state.tools.len())).sum::<usize>() + definitions.len()
            > MAX_TOOLS_OF_ALL
        {
            bail!("all servers together have more than {MAX_TOOLS_OF_ALL}. Hide some with `toolExposure`");
        }
        let own_names: Vec<_> = definitions.iter().map(|definition| definition.name.as_str()).collect();
        let mut wanted: Vec<_> = names(self.name(), &own_names).into_iter().zip(definitions).collect();
        self.state.update(|state| {
            state.tools.retain(|tool| {
                let same =
                    wanted.iter().position(|(name, definition)| *name == tool.name && *definition == tool.definition);
                match same {
                    Some(at) => _ = wanted.remove(at),
                    None => tool.subscription.cancel(),
                }
                same.is_some()
            });
            let mut direct = state.tools.iter().filter(|tool| tool.exposure == Exposure::Direct).count();
            for (name, definition) in wanted {
                let exposure = match self.settings.of(&definition.name) {
                    Exposure::Direct if direct >= MAX_DIRECT => Exposure::Deferred,
                    exposure => exposure,
                };
                direct += usize::from(exposure == Exposure::Direct);
                match self.add_tool(name, definition, exposure, catalogue) {
                    Ok(tool) => state.tools.push(tool),
                    Err(error) => ui::warning(format!("A tool of the MCP server {} is left out: {error}", self.name())),
                }
            }
        });
        Ok(())
    }

    fn add_tool(
        &'static self,
        name: String,
        definition: Definition,
        exposure: Exposure,
        catalogue: Catalogue,
    ) -> Result<Offered> {
        let (tool, own_name) = (definition.declare(&name), definition.name.clone());
        let tool = if exposure == Exposure::Direct { tool } else { tool.dormant() };
        let subscription =
            tool.add(async move |arguments, invocation| self.call(&own_name, arguments, invocation, catalogue).await)?;
        Ok(Offered { name, definition, exposure, subscription })
    }

    /// A call is never made twice, since the server may have acted on it.
    async fn call(
        &'static self,
        tool: &str,
        arguments: Value,
        invocation: Invocation,
        catalogue: Catalogue,
    ) -> Result<Output> {
        self.refresh(catalogue).await.map_err(|error| self.blame(error))?;
        let show = |update: Json| invocation.progress(content::progress(&update.parse().unwrap_or_default()));
        let params = json!({"name": tool, "arguments": arguments});
        let answer = self.server.request_with_progress("tools/call", &params, show).await;
        let result: Value = answer.map_err(|error| self.blame(error))?.parse()?;
        // A tool that the call has added must be in the very next request.
        self.refresh_if_stale(catalogue).await;
        if result["resultType"] == "input_required" {
            return Err(self.blame("it asks for input, which pihost cannot give".into()));
        }
        content::of_result(&result, self.name())
    }
}
