//! Stops destructive commands and hides secrets. The model is told why, and goes on.

use pihost_sdk::guard::Then;

pihost_sdk::plugin!(init);

fn init() -> pihost_sdk::Result {
    guard_rules::start(Then::GoOn)
}
