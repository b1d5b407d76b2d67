//! Removes the footer.

use pihost_sdk::session::{self, Moment};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, view};

pihost_sdk::plugin!(init);

fn init() -> Result {
    // The other footers first draw at this moment too, so the plugin that loaded last wins.
    session::on(Moment::SessionStart, async |_| ui::show(Slot::Footer, "footer", view::empty()));
    Ok(())
}
