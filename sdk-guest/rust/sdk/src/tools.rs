//! Tools for the model. Adding one needs `tools`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::events::{self, Handle, Subscription};
pub use crate::raw::tools::{ToolInfo, all};
pub use crate::raw::types::Image;
use crate::raw::{tools as host, types};
use crate::{Context, Json, Result};

/// A tool's description. [`Tool::add`] offers it to the model.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a tool does nothing until `add` is called"]
pub struct Tool {
    name: String,
    description: String,
    parameters: Value,
    sequential: bool,
    dormant: bool,
}

impl Tool {
    /// A tool with no parameters. Taking a built-in tool's name replaces it, and needs `steer` too.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let parameters = json!({ "type": "object", "properties": {} });
        Self { name: name.into(), description: description.into(), parameters, sequential: false, dormant: false }
    }

    /// Adds a parameter that the model must give. See [`schema`](crate::schema).
    pub fn required(mut self, name: &str, schema: Value) -> Self {
        match &mut self.parameters["required"] {
            Value::Array(names) => names.push(name.into()),
            absent => *absent = json!([name]),
        }
        self.optional(name, schema)
    }

    /// Adds a parameter that the model may leave out.
    pub fn optional(mut self, name: &str, schema: Value) -> Self {
        self.parameters["properties"][name] = schema;
        self
    }

    /// Replaces all the parameters with a JSON Schema whose root is an object.
    pub fn parameters(self, parameters: Value) -> Self {
        Self { parameters, ..self }
    }

    /// Makes its calls run alone and in order, not beside others.
    pub fn sequential(self) -> Self {
        Self { sequential: true, ..self }
    }

    /// Keeps it from the model until [`steer::add_active_tools`](crate::steer::add_active_tools), the user or a child's
    /// brief names it.
    pub fn dormant(self) -> Self {
        Self { dormant: true, ..self }
    }

    /// Offers the tool. The handler gets arguments that match the schema, and returns text or an [`Output`].
    #[expect(clippy::should_implement_trait, reason = "it is the contract's name, as in `commands::add`")]
    pub fn add<A: DeserializeOwned, O: Into<Output>>(
        self,
        handler: impl AsyncFn(A, Invocation) -> Result<O> + 'static,
    ) -> Result<Subscription> {
        let Self { name, description, parameters, sequential, dormant } = self;
        let add = if dormant { host::add_dormant } else { host::add };
        let handle = add(&host::Tool { name, description, parameters: parameters.to_string(), sequential })?;
        Ok(events::on_request(handle, host::take_invocation, async move |host::Invocation { reply, arguments }| {
            let arguments = Json(arguments).parse().context("invalid arguments")?;
            let output: Output = handler(arguments, Invocation(reply)).await?.into();
            host::finish(reply, &output.into());
            Ok(())
        }))
    }
}

/// Saves what is too much for a result to a new private file in the temporary folder, and gives its path.
pub fn save_output(bytes: impl AsRef<[u8]>, extension: &str) -> Result<String> {
    Ok(host::save_output(bytes.as_ref(), extension)?)
}

/// The plugin's own running tool or command.
#[derive(Clone, Copy, Debug)]
pub struct Invocation(pub(crate) Handle);

impl Invocation {
    /// Shows a tool's output so far.
    pub fn progress(self, text: impl AsRef<str>) {
        host::progress(self.0, text.as_ref());
    }

    /// Runs a tool, through validation and the guards. Needs `steer`. A plugin that has replaced a built-in tool gets
    /// the built-in one.
    pub async fn call(self, tool: &str, arguments: &impl Serialize) -> Result<Output> {
        let handle = host::call(self.0, tool, Json::new(arguments)?.as_str())?;
        events::once(handle, host::take_output).await.map(Output::from).context("the tool gave no output")
    }
}

/// What a tool gives back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// The model sees this.
    pub text: String,
    /// The model sees these too.
    pub images: Vec<Image>,
    /// Saved in the session and passed to renderers. The model does not see it.
    pub details: Option<Json>,
    /// Whether the call failed.
    pub is_error: bool,
    /// The run ends when every result of a reply sets this.
    pub terminate: bool,
}

impl Output {
    /// A successful result.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A failed result.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// Attaches details.
    pub fn with_details(self, details: &impl Serialize) -> Result<Self> {
        Ok(Self { details: Some(Json::new(details)?), ..self })
    }

    /// Asks for the run to end with this result.
    pub fn terminating(self) -> Self {
        Self { terminate: true, ..self }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<types::ToolOutput> for Output {
    fn from(types::ToolOutput { text, images, details, is_error, terminate }: types::ToolOutput) -> Self {
        Self { text, images, details: details.map(Json), is_error, terminate }
    }
}

impl From<Output> for types::ToolOutput {
    fn from(Output { text, images, details, is_error, terminate }: Output) -> Self {
        Self { text, images, details: details.map(|details| details.0), is_error, terminate }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema;

    #[test]
    fn parameters_add_up_to_one_schema() {
        let tool = Tool::new("find", "Finds")
            .required("text", schema::string("What"))
            .optional("limit", schema::integer("How many"))
            .required("order", schema::one_of("Which first", &["new", "old"]));
        let expected = json!({
            "type": "object",
            "properties": {
                "text": { "type": "string", "description": "What" },
                "limit": { "type": "integer", "description": "How many" },
                "order": { "type": "string", "description": "Which first", "enum": ["new", "old"] },
            },
            "required": ["text", "order"],
        });
        assert_eq!(tool.parameters, expected);
    }
}
