//! A one-line footer: the model, and how full its context is.

use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{span, spread};
use pihost_sdk::{Result, session};

pihost_sdk::plugin!(init);

fn init() -> Result {
    readouts::on_change(|| {
        let model = span(readouts::model_name()).color("dim");
        ui::show(Slot::Footer, "footer", spread(model, readouts::context_meter(&session::totals(), 10)))
    });
    Ok(())
}
