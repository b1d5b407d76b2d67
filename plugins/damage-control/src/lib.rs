//! Stops destructive commands and hides secrets. A block ends the run.

use pihost_sdk::guard::Then;

pihost_sdk::plugin!(init);

fn init() -> pihost_sdk::Result {
    guard_rules::start(Then::EndRun)
}
