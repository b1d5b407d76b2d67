use pihost_sdk::tools::Tool;
use pihost_sdk::{Result, schema};
use serde::Deserialize;

pihost_sdk::plugin!(init);

#[derive(Deserialize)]
struct Hello {
    name: String,
}

fn init() -> Result {
    Tool::new("hello", "Greet someone by name")
        .required("name", schema::string("Who to greet"))
        .add(async |Hello { name }, _| Ok(format!("Hello, {name}!")))?;
    Ok(())
}
