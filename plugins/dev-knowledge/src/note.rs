//! A Markdown note: what its front matter says, and its sections.

use agent_files::Document;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct About {
    pub path: String,
    pub title: String,
    /// Its description and aliases.
    pub other_names: String,
    pub tags: Vec<String>,
    pub kind: String,
    pub project: String,
    /// It starts with `YYYY-MM-DD`, or is empty.
    pub date: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    pub heading: String,
    /// Where `text` starts in the file, from 1.
    pub line: usize,
    pub text: String,
}

/// It has at least one section. Front matter that cannot be read is searched as text.
pub fn parse(path: &str, text: &str) -> (About, Vec<Section>) {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let parsed = Document::parse(&text).ok();
    let body = parsed.as_ref().map_or(text.trim(), |document| &document.body);
    let sections = sections(body, 1 + text.trim_end().lines().count().saturating_sub(body.lines().count()));
    let opening = sections.first().filter(|_| body.starts_with("# ")).map(|first| first.heading.clone());
    (about(path, parsed.as_ref(), opening), sections)
}

/// `opening` is the heading that the note starts with.
fn about(path: &str, document: Option<&Document>, opening: Option<String>) -> About {
    let field = |keys: &[&str]| keys.iter().find_map(|key| document?.text(key));
    let list = |key: &str| document.map(|document| words_under(document, key)).unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let other_names = field(&["description", "summary"]).into_iter().chain(list("aliases")).chain([stem.into()]);
    let tags = list("tags").into_iter().map(|tag| tag.trim_start_matches('#').to_owned());
    let mut dates = field(&["date", "created"]).into_iter().chain(stem.get(..10).map(String::from));
    About {
        path: path.into(),
        title: field(&["title"]).or(opening).unwrap_or(stem.into()),
        other_names: other_names.collect::<Vec<_>>().join(" "),
        tags: tags.filter(|tag| !tag.is_empty()).collect(),
        kind: field(&["kind", "type"]).unwrap_or_default(),
        project: field(&["project"]).unwrap_or_default(),
        date: dates.find(|date| starts_with_day(date)).unwrap_or_default(),
    }
}

/// A list's items, or the words of a line.
fn words_under(document: &Document, key: &str) -> Vec<String> {
    let items = document.field(key).and_then(|value| value.as_sequence()).into_iter().flatten();
    let items = items.filter_map(|item| item.as_str().map(Into::into).or_else(|| Some(item.as_i64()?.to_string())));
    items.chain(document.text(key).iter().flat_map(|line| line.split([',', ' ']).map(String::from))).collect()
}

pub fn starts_with_day(text: &str) -> bool {
    let fits = |(byte, shape): (u8, u8)| if shape == b'-' { byte == b'-' } else { byte.is_ascii_digit() };
    text.len() >= 10 && text.bytes().zip(*b"YYYY-MM-DD").all(fits)
}

fn sections(body: &str, first_line: usize) -> Vec<Section> {
    let (mut all, mut current) = (Vec::new(), Section { line: first_line, ..Section::default() });
    let mut fence: Option<&str> = None;
    for (number, line) in (first_line..).zip(body.lines()) {
        let start = line.trim_start();
        let marks = ['`', '~'].map(|mark| &start[..start.len() - start.trim_start_matches(mark).len()]);
        match (fence, marks.into_iter().find(|marks| marks.len() >= 3)) {
            (None, opening @ Some(_)) => fence = opening,
            (Some(open), Some(closing)) if closing.starts_with(open) => fence = None,
            _ => {}
        }
        let heading =
            line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#') && fence.is_none());
        match heading {
            Some(heading) => {
                let next = Section { heading: heading.trim().into(), line: number + 1, text: String::new() };
                let finished = std::mem::replace(&mut current, next);
                all.extend((number > first_line).then_some(finished));
            }
            None => current.text.extend([line, "\n"]),
        }
    }
    all.push(current);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_the_same_however_it_was_saved() {
        let clean = "---\nTitle: Pools\ntags: [db, 2027]\ntype: fix\n---\n\nIntro\n## Size\n```sh\n# no heading\n```\n";
        let (about, sections) = parse("log/2027-01-04-pools.md", clean);
        assert_eq!(
            [&about.title, &about.kind, &about.date, &about.tags.join("+")],
            ["Pools", "fix", "2027-01-04", "db+2027"]
        );
        let shapes: Vec<_> = sections.iter().map(|section| (&*section.heading, section.line, &*section.text)).collect();
        assert_eq!(shapes, [("", 7, "Intro\n"), ("Size", 9, "```sh\n# no heading\n```\n")]);
        for saved in [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("{clean}\n \n"),
            clean.replace("[db, 2027]", "db, 2027"),
        ] {
            assert_eq!(parse(&about.path, &saved), (about.clone(), sections.clone()));
        }
    }

    #[test]
    fn every_section_knows_its_line() {
        let pieces = ["---", "# A", "## 語", "a: b", "```", "~~~", "", " ", "text", "#tag", "{{x"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..3000 {
            let lines: Vec<_> = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for section in parse("n.md", &lines.join("\n")).1 {
                for (number, line) in (section.line..).zip(section.text.lines()) {
                    assert_eq!(lines[number - 1].trim(), line.trim(), "{lines:?}");
                }
            }
        }
    }
}
