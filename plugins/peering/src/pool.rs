//! The pool's widget and status entry, and the command that changes what they show.

use pihost_sdk::bus::{Health, Membership, Peer, Presence, Transport};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{View, border, line, meter, row, span};
use pihost_sdk::{Context, Result, bail, runtime};

use crate::{Coms, plugin_name, wording};

const MAX_ROWS: usize = 8;
const MAX_NAME_CHARS: usize = 20;
const MODEL_CHARS: usize = 14;

pub(crate) struct Board {
    pub presence: Option<Presence>,
    /// Why it is not connected.
    pub problem: Option<String>,
    is_shown: bool,
    name: String,
    peers: Vec<Peer>,
    shows_explicit: bool,
    /// The pool on show, if it is not our own.
    visited: Option<String>,
}

impl Board {
    pub fn new(membership: &Membership) -> Self {
        let (presence, problem, peers, shows_explicit, visited) = Default::default();
        Self {
            is_shown: membership.watches,
            name: membership.name.clone(),
            presence,
            problem,
            peers,
            shows_explicit,
            visited,
        }
    }

    fn name(&self) -> &str {
        self.presence.as_ref().map_or(&self.name, |own| &own.name)
    }

    fn listed(&self) -> Vec<Peer> {
        self.peers.iter().filter(|peer| self.shows_explicit || !peer.explicit).cloned().collect()
    }

    fn widget(&self, plugin: &str) -> View {
        let peers = self.listed();
        let width = peers.iter().map(|peer| peer.name.chars().count()).max().unwrap_or(0).min(MAX_NAME_CHARS);
        let shown = if peers.len() > MAX_ROWS { MAX_ROWS - 1 } else { peers.len() };
        let mut rows: Vec<_> = peers[..shown].iter().map(|peer| peer_row(peer, width)).collect();
        match (&self.problem, &self.presence) {
            (Some(why), _) => rows = vec![line(span(format!("Not connected: {why}")).color("warning"))],
            (_, None) => rows = vec![line(span("Connecting").color("muted"))],
            _ if peers.is_empty() => rows.push(line(span("No other peer is here.").color("muted"))),
            _ if shown < peers.len() => {
                rows.push(line(span(format!("and {} more", peers.len() - shown)).color("muted")))
            }
            _ => {}
        }
        let visiting = self.visited.as_ref().map(|pool| format!(" · showing {pool}")).unwrap_or_default();
        border(format!("{plugin} · {}{visiting}", self.name()), rows)
    }
}

fn peer_row(peer: &Peer, width: usize) -> View {
    let color = |usual: &str| if peer.health == Health::Online { usual.to_owned() } else { "dim".into() };
    let model = peer.model.strip_prefix("claude-").unwrap_or(&peer.model);
    row([
        line([
            span(format!("{} ", wording::mark(peer.health))).color(color(&peer.color)),
            span(format!("{:width$.width$} ", peer.name)).color(color("text")).bold(),
            span(format!("{model:MODEL_CHARS$.MODEL_CHARS$} ")).color(color("muted")),
        ]),
        meter(f32::from(peer.context_percent) / 100.0, 15),
        line(span(format!(" {:>3}% ", peer.context_percent)).color(color("muted"))),
        line(span(&peer.purpose).color(color("muted"))).grow(),
    ])
}

impl Coms {
    pub(crate) fn draw(self) -> Result {
        self.board.with(|board| {
            if !board.is_shown {
                return Ok(());
            }
            if let Some(own) = &board.presence {
                let color = if board.problem.is_some() { "warning" } else { "muted" };
                ui::show(Slot::Status, "peer", span(format!("📡 {}@{}", own.name, own.pool)).color(color))?;
            }
            ui::show(Slot::BelowEditor, "pool", board.widget(plugin_name(self.transport)))
        })
    }

    /// `own_pool` is news of the pool that was joined.
    pub(crate) async fn show_peers(self, own_pool: Vec<Peer>) {
        if self.board.with(|board| board.visited.is_none()) {
            self.board.update(|board| board.peers = own_pool);
        } else {
            // The last list stays up if a new one cannot be had.
            let _ = self.refresh().await;
        }
    }

    async fn refresh(self) -> Result {
        let peers = self.member()?.peers(self.board.with(|board| board.visited.clone()).as_deref()).await?;
        self.board.update(|board| board.peers = peers);
        Ok(())
    }

    pub(crate) fn offer_command(self) -> Result {
        let name = plugin_name(self.transport);
        commands::add(name, "Refresh the pool of peers, or change what it shows", async move |arguments| {
            self.obey(&arguments).await
        })?;
        let options = [
            ("--all", "Show or hide explicit peers"),
            ("--project", "Show another pool"),
            ("--reconnect", "Connect again"),
            ("--server", "Say where this agent is connected"),
        ];
        commands::complete_from(&format!("/{name}"), move || {
            options.map(|(word, what)| Suggestion::new(word, what)).into()
        })
        .map(drop)
    }

    async fn obey(self, arguments: &str) -> Result {
        let mut words = arguments.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "--all" => self.board.update(|board| board.shows_explicit ^= true),
                "--project" => {
                    let pool = words.next().context("--project needs the name of a pool")?;
                    self.member()?.peers(Some(pool)).await?;
                    let is_own = |board: &Board| board.presence.as_ref().is_some_and(|own| own.pool == pool);
                    self.board.update(|board| board.visited = (!is_own(board)).then(|| pool.into()));
                }
                "--reconnect" => return self.member()?.reconnect(),
                "--server" => {
                    let own =
                        self.board.with(|board| board.presence.clone()).context("this agent has not connected yet")?;
                    let how = if self.transport == Transport::Sockets { "sockets in" } else { "the server" };
                    ui::info(format!(
                        "{}@{}, with the id {}, through {how} {}",
                        own.name, own.pool, own.id, own.server
                    ));
                    return Ok(());
                }
                other => bail!("{other} is not an option. Use --all, --project NAME, --reconnect or --server"),
            }
        }
        self.refresh().await?;
        if !runtime::has_terminal() {
            ui::info(self.board.with(|board| wording::listing(&board.listed(), board.visited.is_some())));
        }
        self.draw()
    }
}
