//! HTML as Markdown.

use encoding_rs::Encoding;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use pihost_sdk::{Context, Result};
use url::Url;

use crate::document::{Document, MAX_DEPTH};

const UNREAD_TAGS: [&str; 8] = ["head", "script", "style", "template", "svg", "iframe", "canvas", "select"];

/// The charset that a `meta` element names, in the start of a page that has been put in lower case.
pub fn declared_charset(start: &str) -> Option<&'static Encoding> {
    start.split("<meta").skip(1).find_map(|rest| {
        let (_, value) = rest.split('>').next()?.split_once("charset")?;
        let label = value.trim_start_matches([' ', '=', '"', '\'']).split([' ', '"', '\'', ';', '/']).next()?;
        // A page that could be read this far as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
    })
}

pub async fn to_markdown(html: &str, url: &str) -> Result<String> {
    let document = Document::parse(html).await?;
    let base = Url::parse(url).ok().map(|url| url.join(&document.base().unwrap_or_default()).unwrap_or(url));
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            Some(reference(handlers, element, base.as_ref()))
        })
        .build();
    let title = document.title();
    // The converter can skip tags too, but then it joins the words on either side.
    document.remove(&UNREAD_TAGS);
    let ending = if document.shorten() { "\n\n[The rest of this page is too complex to convert.]" } else { "" };
    let body = converter.convert(document.root()).context("its HTML cannot be converted")? + ending;
    Ok(match title.map(|title| one_line(&title)).filter(|title| !title.is_empty()) {
        Some(title) => format!("Title: {title}\n\n{body}"),
        None => body,
    })
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A link or an image, with an absolute URL. One that leads nowhere useful, such as a `data:` URL, leaves only its text.
fn reference(handlers: &dyn Handlers, element: &Element, base: Option<&Url>) -> HandlerResult {
    let (mark, attribute, content) = match element.tag {
        "img" => ("!", "src", element.node.attr("alt").map(|alt| alt.to_string()).unwrap_or_default()),
        _ => ("", "href", handlers.walk_children_content(element.node, element.context)),
    };
    let target = element.node.attr(attribute).and_then(|written| Url::options().base_url(base).parse(&written).ok());
    let label = one_line(&content);
    match target.filter(|url| ["http", "https", "mailto"].contains(&url.scheme())) {
        Some(url) if !label.is_empty() && !element.context.literal => {
            let url = url.as_str().replace('(', "%28").replace(')', "%29");
            let space = |is_there: bool| if is_there { " " } else { "" };
            let (before, after) = (content.starts_with(char::is_whitespace), content.ends_with(char::is_whitespace));
            format!("{}{mark}[{label}]({url}){}", space(before), space(after)).into()
        }
        _ => content.into(),
    }
}
