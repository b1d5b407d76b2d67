//! Lead mode: what a session holds while it leads a run.

mod finalize;
mod inbox;
mod opening;
mod post;
mod seats;
mod tools;
mod watch;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pihost_sdk::bus::{self, Event, Membership, Transport};
use pihost_sdk::detached::{self, Lock};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Context, Result, Subscription, bail, task};

pub use opening::{resume, start};
pub use seats::stop_all;
pub use tools::Finalize;

use crate::assignment;
use crate::config::Config;
use crate::picture::Picture;
use crate::run::Run;

const VIEW_KEY: &str = "team";

thread_local! {
    /// The run that this session last left, all of whose news its model has had.
    static LEFT: RefCell<String> = const { RefCell::new(String::new()) };
    static CURRENT: RefCell<Option<Rc<Lead>>> = const { RefCell::new(None) };
}

pub struct Lead {
    run: RefCell<Run>,
    /// Only its holder writes the run's record. `None` once lead mode has ended.
    lock: RefCell<Option<Lock>>,
    link: bus::Member,
    subscriptions: RefCell<Vec<Subscription>>,
    /// The members whose processes are being started, and those with a message on the way.
    starting: Tally,
    calling: Tally,
    noticed: RefCell<watch::Noticed>,
    shows_dashboard: bool,
}

/// Counts the work in progress for each member.
#[derive(Default)]
struct Tally(RefCell<BTreeMap<String, usize>>);

/// One piece of such work. It ends when this is dropped, as it is when the user aborts.
struct Counted<'a>(&'a Tally, String);

impl Tally {
    fn add(&self, name: &str) -> Counted<'_> {
        *self.0.borrow_mut().entry(name.into()).or_default() += 1;
        Counted(self, name.into())
    }

    fn names(&self) -> BTreeSet<String> {
        self.0.borrow().iter().filter(|(_, count)| **count > 0).map(|(name, _)| name.clone()).collect()
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().entry(self.1.clone()).and_modify(|count| *count -= 1);
    }
}

pub fn current() -> Option<Rc<Lead>> {
    CURRENT.with_borrow(Clone::clone)
}

pub fn required() -> Result<Rc<Lead>> {
    current().context("this session leads no run. Start one with /team on TASK, or take one up with /team resume")
}

fn check_not_leading() -> Result {
    match current() {
        Some(lead) => {
            bail!("this session leads {} already. Leave it with /team off, or end it with /team kill", lead.run().id)
        }
        None => Ok(()),
    }
}

/// The sole right to change a run.
pub fn take_charge(id: &str) -> Result<Lock> {
    detached::lock(id)?.context(format_args!("another pihost leads {id}. Use /team off there first"))
}

impl Lead {
    fn enter(run: Run, lock: Lock, config: &Config) -> Result<Rc<Self>> {
        check_not_leading()?;
        run.save()?;
        let membership = Membership {
            pool: Some(run.id.clone()),
            explicit: true,
            starts_hub: true,
            ..Membership::new(Transport::Network, "lead")
        };
        let link = membership.join(async |link, event| match event {
            Event::Inbound(inbound) if link.accept(&inbound.id).await? => {
                link.refuse(&inbound.id, "the lead reads only packets. Use team_report")
            }
            event => {
                current().inspect(|lead| lead.note_connection(&event));
                Ok(())
            }
        })?;
        let (subscriptions, starting, calling, noticed) = Default::default();
        let (run, lock, shows_dashboard) = (run.into(), Some(lock).into(), config.shows_dashboard);
        let lead = Rc::new(Self { run, lock, link, subscriptions, starting, calling, noticed, shows_dashboard });
        CURRENT.set(Some(lead.clone()));
        lead.subscribe().inspect_err(|_| _ = lead.leave())?;
        Ok(lead)
    }

    fn subscribe(&self) -> Result {
        let prompt = assignment::lead_prompt(&self.run())?;
        let instructing =
            steer::intercept(Hook::SystemPrompt, async move |draft| Ok(Some(format!("{}\n\n{prompt}", draft.value))))?;
        let mut subscriptions = self.subscriptions.borrow_mut();
        subscriptions.push(instructing);
        subscriptions.extend(watch::subscribe());
        tools::add(&mut subscriptions)
    }

    /// The members go on working.
    pub fn leave(&self) -> Result {
        if self.lock.take().is_none() {
            return Ok(());
        }
        CURRENT.set(None);
        LEFT.set(self.run().id);
        self.subscriptions.take().into_iter().for_each(Subscription::cancel);
        ui::hide(Slot::AboveEditor, VIEW_KEY);
        task::spawn(self.link.leave());
        steer::add_active_tools([""; 0])
    }

    pub fn is_leading(&self) -> bool {
        self.lock.borrow().is_some()
    }

    pub fn run(&self) -> Run {
        self.run.borrow().clone()
    }

    /// Changes the record, on disk first.
    fn update<T>(&self, change: impl FnOnce(&mut Run) -> T) -> Result<T> {
        let mut run = self.run();
        if !self.is_leading() {
            bail!("this session no longer leads {}", run.id);
        }
        let result = change(&mut run);
        run.save()?;
        self.run.replace(run);
        Ok(result)
    }

    pub fn picture(&self) -> Result<Picture> {
        Picture::with_arrivals(self.run(), &self.starting.names(), &self.calling.names())
    }

    fn check_limit(&self) -> Result {
        let picture = self.picture()?;
        if picture.is_over_limit() {
            bail!(
                "the run has spent {}, and is paused. Only the user can raise its limit, with /team inbox",
                picture.spending()
            );
        }
        Ok(())
    }
}

/// Does `work` for all of them side by side, and gives a line for each. It is an error if any failed, though the others'
/// work stands.
async fn for_each(names: &[String], work: impl AsyncFn(&str) -> Result<String>) -> Result<String> {
    let results = task::join_all(names.iter().map(|name| work(name))).await;
    let line = |(name, result): (&String, &Result<String>)| {
        format!("{name}: {}", result.as_ref().unwrap_or_else(|error| &error.message))
    };
    let text = names.iter().zip(&results).map(line).collect::<Vec<_>>().join("\n");
    if results.iter().any(Result::is_err) { Err(text.into()) } else { Ok(text) }
}
